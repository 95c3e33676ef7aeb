/* Runs another program, by its arguments and never through a shell. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/pool.h"

/*
 * `arguments` ends with a null, and `streams` become the three standard streams. With
 * `is_shielded`, Ctrl-C does not reach it, though it can still ask for a password on the terminal.
 * Returns its pid, or -1 with errno set.
 */
pid_t subprocess_spawn(const char *const *arguments, const int streams[3], bool is_shielded);

/* Returns its status as waitpid() gives it, which is 0 for success, or -1 with errno set. */
int subprocess_wait(pid_t pid);

/* Runs it with our standard streams, and returns as subprocess_wait() does. */
int subprocess_run(const char *const *arguments);

/* A program whose output we read. */
struct subprocess {
	pid_t pid;
	FILE *output;
};

/* `input` becomes the standard input. On failure, sets errno. */
bool subprocess_start(struct subprocess *child, const char *const *arguments, int input);

/* Closes its output and waits for it. True if it succeeded. */
bool subprocess_finish(struct subprocess *child);

/* Adds the words of a user's `command`, with a shell's quotes, ~ and variables. It runs nothing,
 * and returns false with no word added if only a shell could run the command. */
bool subprocess_split(struct pool *pool, const char *command, string_list *words);
