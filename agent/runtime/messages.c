#include "runtime/messages.h"

#include <asm/errno.h>

#include "core/log.h"
#include "core/sys.h"
#include "core/text.h"

#define STANDARD_ERROR 2
#define MAX_MESSAGE (SYS_PATH_MAX + 1024)

/* It takes one write, so that the program's own output cannot split it. */
static __attribute__((format(printf, 4, 0))) void
emit(int fd, const char *before, const char *after, const char *format, va_list args)
{
	char text[MAX_MESSAGE], line[MAX_MESSAGE + 32];

	text_vformat(text, sizeof(text), format, args);
	sys_write_all(fd, line, text_format(line, sizeof(line), "%s%s%s", before, text, after));
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(STANDARD_ERROR, "crossprof-agent: ", "\n", format, args);
	va_end(args);
}

void print(int fd, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(fd, "", "", format, args);
	va_end(args);
}

/* For core/environment.c. Unlike the libraries, this program can print at once. */
void log_problem(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(STANDARD_ERROR, LOG_PREFIX, "\n", format, args);
	va_end(args);
}

const char *error_text(long result)
{
	static char unknown[24];

	switch (-result) {
	case ESRCH:
		return "No such process";
	case E2BIG:
		return "Argument list too long";
	case ENOEXEC:
		return "Exec format error";
	case ETXTBSY:
		return "Text file busy";
	case ENODEV:
		return "No such device";
	case EBUSY:
		return "Device or resource busy";
	case EOPNOTSUPP:
		return "Operation not supported";
	default:
		break;
	}
	if (!text_equal(text_error(result), text_error(0)))
		return text_error(result);
	text_format(unknown, sizeof(unknown), "Error %d", (int)-result);
	return unknown;
}
