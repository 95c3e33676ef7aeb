/* The agent's own formatting and parsing, against libc's. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "unit.h"

/* Each buffer has exactly its size, so that AddressSanitizer sees an overrun. */
__attribute__((format(printf, 1, 2))) static void check_format(const char *format, ...)
{
	char whole[200];
	va_list args;

	va_start(args, format);
	const size_t length = (size_t)vsnprintf(whole, sizeof(whole), format, args);
	va_end(args);

	for (size_t size = length + 2; size; size--) {
		char *out = malloc(size);

		va_start(args, format);
		CHECK_EQUAL(text_vformat(out, size, format, args), length < size ? length : size);
		va_end(args);
		whole[size - 1] = '\0';
		CHECK_TEXT(out, whole);
		free(out);
	}
}

static uint64_t random_number(void)
{
	uint64_t bits = random_bits();

	return bits >> random_below(64);
}

TEST(text_format_matches_snprintf_in_buffers_of_every_size)
{
	check_format("%s", "");
	check_format("no conversion");
	check_format("%s/%s.%04u.heap", "folder", "100%s", 7u);
	check_format("%d %d %d %d %u", 0, -1, INT_MIN, INT_MAX, UINT_MAX);
	check_format("%zu %zx %08zx %016zx", SIZE_MAX, SIZE_MAX, (size_t)0, (size_t)0xabc);
	for (int i = 0; i < 100; i++) {
		const uint64_t value = random_number();

		check_format("%d,%04u,%zu,%08zx", (int)value, (unsigned)value, (size_t)value,
			     (size_t)value);
	}
}

TEST(text_parse_reads_what_printf_writes)
{
	for (int i = 0; i < 1000; i++) {
		const uint64_t value = random_number();
		char text[80];
		const char *at = text;

		snprintf(text, sizeof(text), "%" PRIu64 "a%" PRIx64 "-%" PRIX64 "g", value, value,
			 value);
		CHECK_EQUAL(text_parse_wide(&at, 10), value);
		CHECK(*at++ == 'a');
		CHECK_EQUAL(text_parse_wide(&at, 16), value);
		CHECK(*at++ == '-');
		CHECK_EQUAL(text_parse_wide(&at, 16), value);
		CHECK_TEXT(at, "g");
	}
}

TEST(text_parse_takes_only_digits)
{
	for (int byte = 1; byte < 256; byte++) {
		const char text[] = { (char)byte, '\0' }, *decimal = text, *hex = text;

		text_parse(&decimal, 10);
		text_parse(&hex, 16);
		CHECK_EQUAL(decimal - text, strspn(text, "0123456789"));
		CHECK_EQUAL(hex - text, strspn(text, "0123456789abcdefABCDEF"));
	}
}

TEST(text_parse_list_stops_at_its_limit_and_at_the_end_of_the_line)
{
	uint32_t numbers[3];

	CHECK_EQUAL(text_parse_list("1\t4294967295 3 4", numbers, 3), 3);
	CHECK(numbers[0] == 1 && numbers[1] == UINT32_MAX && numbers[2] == 3);
	CHECK_EQUAL(text_parse_list("5 6 \n7", numbers, 3), 2);
	CHECK_EQUAL(text_parse_list("", numbers, 3), 0);
}

TEST(text_compares_prefixes_and_whole_strings)
{
	CHECK_TEXT(text_after("prefix", "pre"), "fix");
	CHECK(!text_after("pre", "prefix") && !text_after("", "p"));
	CHECK(text_equal("", "") && !text_equal("ab", "a") && !text_equal("a", "ab"));
}

TEST(text_error_uses_the_usual_words)
{
	const int errors[] = { EPERM, ENOENT, EACCES, ENOSPC, EROFS, EFBIG, ENFILE, EDQUOT };

	for (size_t i = 0; i < COUNT(errors); i++)
		CHECK_TEXT(text_error(-errors[i]), strerror(errors[i]));
	CHECK_TEXT(text_error(-ENOENT - 256), "System error");
}

TEST(text_skip_to_agrees_with_strchrnul_at_every_alignment)
{
	char text[80];

	for (int i = 0; i < 20000; i++) {
		const char wanted = (char)(i % 2 ? '\n' : 1 + random_below(255));
		const char *from = text + random_below(16);

		for (size_t k = 0; k < sizeof(text); k++)
			text[k] = (char)(i % 3 ? 'a' + random_below(26) : random_below(256));
		text[random_below(sizeof(text))] = wanted;
		text[sizeof(text) - 1] = '\0';
		CHECK(text_skip_to(from, wanted) == strchrnul(from, wanted));
	}
}
