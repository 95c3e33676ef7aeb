/* Holds the program's threads still for the leak check, with their registers on their stacks.
 * For the service thread, once, as the process exits. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct paused_thread {
	int tid;
	uintptr_t descriptor;   /* Its pthread_self(). */
	uintptr_t signal_stack; /* Only the kernel may hold its address. */
	atomic_uintptr_t sp;    /* 0 if it has not stopped. */
};

/* `exiting` is the thread that called exit, and is already waiting. Returns it and all the others,
 * or null if memory is short or /proc fails. */
const struct paused_thread *pause_threads(const struct paused_thread *exiting, size_t *count);

void pause_end(void);
