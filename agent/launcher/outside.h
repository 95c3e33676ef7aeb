/* Runs the recorder, with the program, if there is one, as its child. */
#pragma once

#include "launcher/flags.h"
#include "launcher/program.h"

/*
 * `path` is the program's, and `variables` is the environment that the launcher was given.
 * `verdict` says why the program cannot be profiled from inside, or is null if the user asked for
 * this. Returns the exit status.
 */
int outside_record(const struct plan *plan, const char *path, char **variables,
		   const struct program_verdict *verdict);

/* For --backtrace. Returns the exit status. */
int outside_backtrace(const struct plan *plan);
