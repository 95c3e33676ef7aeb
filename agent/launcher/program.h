/* Finds the program to run, and says whether a library can be preloaded into it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "launcher/payload.h"

/* Searches PATH as execvp does. */
bool program_find(const char *name, char *path, size_t size);

struct program_verdict {
	const char *obstacle; /* Why preloading will fail and what to do, or null. */
	bool has_agent;       /* It is static, with each wanted profiler linked in. */
};

struct program_verdict program_inspect(const char *path, const bool wanted[PROFILERS]);
