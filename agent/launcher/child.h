/* The program that is recorded from outside. It is this process's child. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct child {
	int pid; /* 0 if there is none. */
	bool has_ended;
	int status; /* As from wait. */
	int socket; /* It waits on the other end, which closes when it has started the program. */
};

/*
 * Forks a child that waits for child_release. It runs the program with the signal mask `mask`, or
 * ends without running it if this process ends first. False, after a message, on failure.
 */
bool child_fork(struct child *child, const char *path, char **words, char **variables,
		uint64_t mask);

/* Returns once the program has started. False, after a message, if it could not be run. */
bool child_release(struct child *child);

/* Makes a child that was not released end, and waits for that. */
void child_cancel(struct child *child);

/* Does not wait, and leaves the stops of a traced child alone. */
bool child_has_ended(struct child *child);

/* Passes a signal on, unless the child has had it from the terminal, or sent it. */
void child_forward(const struct child *child, const siginfo_t *info);

/* Waits for the child, and forwards the blocked `signals` meanwhile. If a signal killed the child,
 * this process dies of the same one. Otherwise it returns the child's exit status. */
int child_wait(struct child *child, uint64_t signals);
