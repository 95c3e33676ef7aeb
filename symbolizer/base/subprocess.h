/* Runs another program, by its arguments and never through a shell. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct subprocess {
	pid_t pid;
	FILE *output;
};

/* `arguments` ends with a null, and `input` becomes the standard input. On failure, sets errno. */
bool subprocess_start(struct subprocess *child, const char *const *arguments, int input);

/* Closes its output and waits for it. True if it succeeded. */
bool subprocess_finish(struct subprocess *child);

/* Runs it with our standard streams, and waits for it. Returns its status as waitpid() does, which
 * is 0 for success, or -1 with errno set if it could not be started. */
int subprocess_run(const char *const *arguments);
