#include "base/text.h"

#include <string.h>

bool starts_with(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return !*prefix;
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_directory(struct pool *pool, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? pool_intern_bytes(pool, path, (size_t)MAX(slash - path, 1)) : ".";
}

const char *hex_of(struct pool *pool, struct bytes bytes)
{
	char *text = pool_allocate(pool, 2 * bytes.size + 1);

	for (size_t i = 0; i < bytes.size; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
	return text;
}

size_t hex_parse(const char *hex, uint8_t *bytes, size_t most)
{
	size_t digits = strspn(hex, "0123456789abcdefABCDEF");

	if (hex[digits] || digits % 2 || digits / 2 > most)
		return 0;
	for (size_t i = 0; i < digits / 2; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return digits / 2;
}

void split_into(struct pool *pool, const char *text, char separator, string_list *list)
{
	while (*text) {
		size_t length = (size_t)(strchrnul(text, separator) - text);

		if (length)
			*PUSH(*list) = pool_intern_bytes(pool, text, length);
		text += length + (text[length] != '\0');
	}
}

const char *text_list(struct pool *pool, string_list items, size_t most)
{
	const char *text = "";

	for (size_t i = 0; i < MIN(items.count, most); i++)
		text = pool_format(pool, "%s%s%s", text,
				   !i                     ? ""
				   : i + 1 == items.count ? " and "
							  : ", ",
				   items.at[i]);
	return items.count <= most ? text
				   : pool_format(pool, "%s and %zu more", text, items.count - most);
}

/* The length of the printable UTF-8 character at `at`, or 0 if there is none. */
static size_t printable_length(const unsigned char *at)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };

	if (*at < 0x80)
		return *at >= ' ' && *at != 0x7f;

	size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
	uint32_t code = *at & (0x7fu >> length);

	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	/* XML forbids the first pair. The others end a line or reverse the text around them. */
	if ((code | 1) == 0xffff || (code >= 0x2028 && code <= 0x202e) ||
	    (code >= 0x2066 && code <= 0x2069))
		return 0;
	return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)
		       ? 0
		       : length;
}

enum escaping {
	ESCAPE_PLAIN,
	ESCAPE_SOURCE,
	ESCAPE_XML,
	ESCAPE_JSON,
};

static void print_escaped(FILE *out, const char *text, const char *also, enum escaping escaping)
{
	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		const unsigned char *start = at;

		for (size_t length;
		     (length = printable_length(at)) && !(*also && strchr(also, *at));)
			at += length;
		fwrite(start, 1, (size_t)(at - start), out);
		if (!*at)
			break;
		if (escaping == ESCAPE_SOURCE && *at == '\t')
			fputc(*at, out);
		else if (escaping == ESCAPE_XML && strchr(also, *at))
			fprintf(out, "&#%d;", *at);
		else
			fprintf(out, escaping == ESCAPE_JSON ? "\\u%04x" : "\\x%02x", *at);
		at++;
	}
}

void text_print(FILE *out, const char *text, const char *also)
{
	print_escaped(out, text, also, ESCAPE_PLAIN);
}

bool text_is_plain(struct bytes text)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	uint64_t word, strange = 0;
	size_t at = 0;

	/* Eight bytes at once: a byte outside the range sets its top bit in one of the terms. */
	for (; at + sizeof(word) <= text.size; at += sizeof(word)) {
		memcpy(&word, text.data + at, sizeof(word));
		strange |= (word - ' ' * ones) | (word + ones);
	}
	for (; at < text.size; at++)
		strange |= (text.data[at] - (unsigned)' ') | (text.data[at] + 1u);
	return !(strange & 0x80 * ones);
}

const char *text_visible(struct pool *pool, const char *text, const char *also)
{
	struct memory_stream stream;

	text_print(memory_stream_open(&stream), text, also);

	const char *kept = pool_intern(pool, (const char *)memory_stream_end(&stream).data);

	free(stream.text);
	return kept;
}

void text_print_xml(FILE *out, const char *text)
{
	print_escaped(out, text, "<>&\"'", ESCAPE_XML);
}

void text_print_source(FILE *out, const char *text)
{
	print_escaped(out, text, "", ESCAPE_SOURCE);
}

void text_print_json(FILE *out, const char *text)
{
	fputc('"', out);
	print_escaped(out, text, "\"\\<", ESCAPE_JSON);
	fputc('"', out);
}
