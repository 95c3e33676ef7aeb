/* Building and parsing text with no libc. Signal-safe. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Like snprintf, for %s, %d, %u, %zu, %zx and %0Nzx alone. The result always ends with a NUL.
 * Returns its length, or `size` if it was cut. */
size_t text_format(char *out, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
size_t text_vformat(char *out, size_t size, const char *format, va_list args);

#define TEXT_HEX_DIGITS "0123456789abcdef"

/* Writes a number so that it ends just before `end`, and returns its start. */
char *text_decimal_before(char *end, size_t value);

size_t text_length(const char *text);
bool text_equal(const char *a, const char *b);

/* What follows `prefix` in `text`, or null if it does not start so. */
const char *text_after(const char *text, const char *prefix);

/* Reads digits in base 10 or 16 and moves past them. Too large a number wraps. */
uintptr_t text_parse(const char **text, unsigned base);
uint64_t text_parse_wide(const char **text, unsigned base);

/* Reads at most `most` decimal numbers with a space or tab between them, and returns how many. */
size_t text_parse_list(const char *text, uint32_t *numbers, size_t most);

/* The message for a negative errno. */
const char *text_error(long result);

static inline bool text_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* The first `wanted` or NUL from `at` on, and the same for a line feed. */
const char *text_skip_to(const char *at, char wanted);
const char *text_line_end(const char *at);
