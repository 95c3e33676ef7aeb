#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

bool fail(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	return false;
}

void notice(struct notices *notices, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *line = string_vformat(format, args);
	va_end(args);

	EACH (other, notices->lines) {
		if (strcmp(*other, line) == 0) {
			free(line);
			return;
		}
	}
	*PUSH(notices->lines) = line;
}

void notices_drop(struct notices *notices)
{
	EACH (line, notices->lines)
		free(*line);
	RELEASE(notices->lines);
}

void notices_flush(struct notices *notices, const char *program)
{
	EACH (line, notices->lines) {
		fprintf(stderr, "%s: ", program);
		text_print(stderr, *line, "");
		fputc('\n', stderr);
	}
	notices_drop(notices);
}
