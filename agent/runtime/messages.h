/* What crossprof-agent prints. The formats are those of text_format. */
#pragma once

#include <stddef.h>

/* Prints "crossprof-agent: ", the text and a line feed on standard error. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the text as it is. */
void print(int fd, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The ending of a regular noun after that number. */
static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

/* The message for a negative errno. It lasts until the next call. */
const char *error_text(long result);
