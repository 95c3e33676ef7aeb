/* The command line. Most flags set one of the libraries' variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/crash_caps.h"

/* What the flags ask for. */
struct plan {
	char **program; /* Its words, which end with null. Null if there is no program. */
	bool cpu, heap, leaks, guard;
	const char *needs_library; /* A given flag that only works inside the program, or null. */
	bool outside, all, waits;
	uint32_t *pids;
	size_t pid_count;
	const char *event; /* Null if none was given. */
	uint32_t period;
	bool backtrace;
	const char *output, *crash_directory; /* Each is null if it was not given. */
	struct crash_caps crash_caps;
};

/* Exits after --help or --version, and after a message if the flags are wrong. */
struct plan flags_parse(char **words);
