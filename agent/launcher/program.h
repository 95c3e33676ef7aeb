/* Finds the program to run, and says whether a library can be preloaded into it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "launcher/payload.h"

/* Searches PATH as execvp does. */
bool program_find(const char *name, char *path, size_t size);

/* Returns only on failure, after a message, with the exit status for that. */
int program_exec(const char *path, char **words, char **variables);

struct program_verdict {
	/* Why preloading will fail, to follow the program's name, and what to do. Else both null.
	 */
	const char *obstacle, *remedy;
	bool needs_root; /* Only root can sample it from outside. */
	bool has_agent;  /* It is static, with each wanted profiler linked in. */
};

struct program_verdict program_inspect(const char *path, const bool wanted[PROFILERS]);
