#include "launcher/flag_help.h"

#include "launcher/flag_table.h"
#include "runtime/messages.h"
#include "runtime/strings.h"

#define STANDARD_OUTPUT 1
#define HELP_COLUMN 29

static void print_flag(const struct agent_flag *flag)
{
	static const char spaces[HELP_COLUMN + 1] = "                             ";
	const char letter[] = { '-', flag->letter, ',', '\0' };
	char head[HELP_COLUMN + 1], line[80];
	size_t column = text_format(head, sizeof(head), "  %s --%s %s",
				    flag->letter < FIRST_LETTER ? "   " : letter, flag->name,
				    flag->value ?: "");

	for (const char *at = flag->help; at; column = 0, *head = '\0') {
		const char *end = text_find(at, '\n');

		text_copy(line, sizeof(line), at, end ? (size_t)(end - at) : SIZE_MAX);
		print(STANDARD_OUTPUT, "%s%s%s\n", head, spaces + column, line);
		at = end ? end + 1 : NULL;
	}
}

void flag_help_print(void)
{
	print(STANDARD_OUTPUT,
	      "Usage: crossprof-agent [options] -- PROGRAM [ARGS...]\n"
	      "       crossprof-agent [options] --pid PID[,PID]\n"
	      "       crossprof-agent [options] --all [-- PROGRAM [ARGS...]]\n"
	      "       crossprof-agent --backtrace --pid PID[,PID] [-o FILE]\n"
	      "       crossprof-agent --catch-crashes DIR\n\n"
	      "Runs PROGRAM and records a CPU profile of it and of its children.\n"
	      "With --leaks, --guard or a --heap flag, it profiles the CPU only if a CPU flag\n"
	      "is given too.\n"
	      "--pid and --all record what is already running, until Ctrl-C or --duration.\n"
	      "Copy the profile to the host, and read it there with crossprof.\n\n");
	for (const struct agent_flag *flag = flags; flag < flags + flag_count; flag++)
		print_flag(flag);
	print(STANDARD_OUTPUT,
	      "\nIf PROGRAM does not retry a short read or write, use --clock=user.\n"
	      "The exit status is PROGRAM's. If it was not run: 125, 126 or 127, as with env.\n");
}
