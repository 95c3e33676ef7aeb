/* Standard error, which our messages and status line share with the program's output. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

#define PROGRAM "crossprof-record"

/* A zeroed one is ready. */
struct console {
	char status[96]; /* The line that is shown, if any. */
	bool is_inside_line;
};

/* Prints a line of its own. Control characters in it become visible. */
void console_say(struct console *console, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Passes on what ssh or the program has printed. */
void console_relay(struct console *console, struct bytes output);

/* Shows a status line until the next output, on a terminal only. */
void console_status(struct console *console, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Leaves the cursor at the start of an empty line. */
void console_clear(struct console *console);
