#include "console.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define WIPE "\r\033[K"

static void wipe(struct console *console)
{
	if (*console->status)
		fputs(WIPE, stderr);
	*console->status = '\0';
}

void console_clear(struct console *console)
{
	wipe(console);
	if (console->is_inside_line)
		fputc('\n', stderr);
	console->is_inside_line = false;
}

void console_say(struct console *console, const char *format, ...)
{
	struct pool pool = { 0 };
	va_list args;

	va_start(args, format);
	char *line = string_vformat(format, args);
	va_end(args);

	console_clear(console);
	fprintf(stderr, PROGRAM ": %s\n", text_visible(&pool, line, ""));
	pool_deinit(&pool);
	free(line);
}

void console_relay(struct console *console, struct bytes output)
{
	wipe(console);
	fwrite(output.data, 1, output.size, stderr);
	if (output.size)
		console->is_inside_line = output.data[output.size - 1] != '\n';
}

void console_status(struct console *console, const char *format, ...)
{
	char line[sizeof(console->status)];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	/* It would overwrite a prompt, or draw over the shell of a job in the background. */
	if (console->is_inside_line || strcmp(line, console->status) == 0 ||
	    tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	fprintf(stderr, WIPE PROGRAM ": %s", line);
	memcpy(console->status, line, sizeof(line));
}
