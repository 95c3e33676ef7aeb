#include "core/text.h"

#include <asm/errno.h>

#define DIGITS_MAX 24

/* Built for size, a division would be a call to a loop, on ARM. */
static size_t tenth(size_t value)
{
	return sizeof(value) > 4 ? value / 10 : (size_t)((uint64_t)value * 0xcccccccd >> 35);
}

char *text_decimal_before(char *end, size_t value)
{
	do {
		const size_t rest = tenth(value);

		*--end = (char)('0' + value - rest * 10);
		value = rest;
	} while (value);
	return end;
}

/* Fills `buffer` from its end, and returns where the number starts. */
static char *digits(char buffer[DIGITS_MAX], size_t value, unsigned base, unsigned width)
{
	char *end = buffer + DIGITS_MAX - 1, *at = end;

	*at = '\0';
	if (base == 10)
		at = text_decimal_before(at, value);
	else
		do
			*--at = TEXT_HEX_DIGITS[value & 15];
		while (value >>= 4);
	while (at > end - width)
		*--at = '0';
	return at;
}

/* Moves `*format` to the conversion's last character, and returns the text that it stands for. */
static const char *convert(const char **format, va_list *args, char buffer[DIGITS_MAX])
{
	unsigned width = (unsigned)text_parse(format, 10);

	if (**format == 's')
		return va_arg(*args, const char *);
	if (**format == 'u')
		return digits(buffer, va_arg(*args, unsigned), 10, width);
	if (**format == 'z')
		return digits(buffer, va_arg(*args, size_t), *++*format == 'x' ? 16 : 10, width);

	int value = va_arg(*args, int);
	char *text = digits(buffer, value < 0 ? 0u - (unsigned)value : (unsigned)value, 10, width);

	if (value < 0)
		*--text = '-';
	return text;
}

size_t text_vformat(char *out, size_t size, const char *format, va_list args)
{
	size_t length = 0;
	va_list rest;

	va_copy(rest, args);
	for (; *format && length < size; format++) {
		char buffer[DIGITS_MAX];

		if (*format != '%') {
			out[length++] = *format;
			continue;
		}
		format++;
		for (const char *at = convert(&format, &rest, buffer); *at && length < size; at++)
			out[length++] = *at;
	}
	va_end(rest);
	out[length < size ? length : size - 1] = '\0';
	return length;
}

size_t text_format(char *out, size_t size, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t length = text_vformat(out, size, format, args);
	va_end(args);
	return length;
}

size_t text_length(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

/* It reads whole aligned words, which can reach past the text but not into another page. */
__attribute__((no_sanitize_address)) const char *text_skip_to(const char *at, char wanted)
{
	typedef size_t __attribute__((may_alias)) word;
	const word ones = SIZE_MAX / 255, mask = ~(ones * (uint8_t)wanted);

	for (;;) {
		do {
			if (!*at || *at == wanted)
				return at;
		} while ((uintptr_t)++at % sizeof(word));

		const word *next = (const word *)(const void *)at - 1;

		/* Without the bits of `wanted`, both it and NUL are 0. Few other bytes stop this
		 * loop. */
		while (!(((*++next & mask) - ones) & ones * 0x80))
			continue;
		at = (const char *)next;
	}
}

const char *text_line_end(const char *at)
{
	return text_skip_to(at, '\n');
}

const char *text_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

bool text_equal(const char *a, const char *b)
{
	const char *rest = text_after(a, b);

	return rest && !*rest;
}

/* Stores the value of a digit. False if it is none. */
static inline __attribute__((always_inline)) bool is_digit_of(unsigned base, char c,
							      unsigned *digit)
{
	*digit = (unsigned)(c - '0');
	if (*digit <= 9)
		return true;
	*digit = (unsigned)((c | 0x20) - 'a');
	if (*digit >= base - 10)
		return false;
	*digit += 10;
	return true;
}

uint64_t text_parse_wide(const char **text, unsigned base)
{
	const char *at = *text;
	uint64_t value = 0;

	for (unsigned digit; is_digit_of(base, *at, &digit); at++)
		value = value * base + digit;
	*text = at;
	return value;
}

/* A loop of its own takes half the instructions on a 32-bit board. */
uintptr_t text_parse(const char **text, unsigned base)
{
	const char *at = *text;
	uintptr_t value = 0;

	for (unsigned digit; is_digit_of(base, *at, &digit); at++)
		value = value * base + digit;
	*text = at;
	return value;
}

size_t text_parse_list(const char *text, uint32_t *numbers, size_t most)
{
	size_t count = 0;

	while (count < most && text_is_digit(*text)) {
		numbers[count++] = (uint32_t)text_parse(&text, 10);
		text += *text == ' ' || *text == '\t';
	}
	return count;
}

/* clang-format off */
#define ERRORS(X) \
	X(EPERM, "Operation not permitted") \
	X(ENOENT, "No such file or directory") \
	X(EIO, "Input/output error") \
	X(ENXIO, "No such device or address") \
	X(EAGAIN, "Resource is used up or busy") \
	X(ENOMEM, "Out of memory") \
	X(EACCES, "Permission denied") \
	X(EBUSY, "Another process is writing it") \
	X(ENOTDIR, "Not a directory") \
	X(EISDIR, "Is a directory") \
	X(EINVAL, "Invalid argument") \
	X(EMFILE, "Too many open files: ulimit -n") \
	X(ENFILE, "Too many open files in system") \
	X(EFBIG, "File too large") \
	X(ENOSPC, "No space left on device") \
	X(EROFS, "Read-only file system") \
	X(EPIPE, "Broken pipe") \
	X(ENAMETOOLONG, "File name too long") \
	X(ENOSYS, "The kernel lacks a system call") \
	X(ELOOP, "Too many symbolic links") \
	X(EDQUOT, "Disk quota exceeded")
/* clang-format on */
#define ERROR_NUMBER(number, text) number,
#define ERROR_TEXT(number, text) text "\0"

const char *text_error(long result)
{
	static const uint8_t numbers[] = { ERRORS(ERROR_NUMBER) };
	const char *text = ERRORS(ERROR_TEXT) "System error";

	for (size_t i = 0; i < sizeof(numbers) && numbers[i] != -result; i++)
		text += text_length(text) + 1;
	return text;
}
