/* The memory from which the leak check starts: all that the program can have written, except the
 * heap, the dead parts of stacks and the agent's tables. Doubtful memory is included, since that
 * can hide a leak but never invent one. Memory that is unsafe to read is reported to doubt_note. */
#pragma once

#include "heap/blocks.h"
#include "heap/pause.h"

/* Before the allocator's first call. */
void roots_init(void);

/* Remembers the calling thread's stack, to leave it out once the thread has ended. Under the lock.
 */
void roots_note_thread(void);

struct roots {
	const struct block *blocks; /* In rising order. */
	size_t block_count;
	const struct paused_thread *threads;
	size_t thread_count;
	void (*scan)(const uintptr_t *words, size_t count); /* Gets copies. */
};

/* For the service thread. Between pages_open and pages_close. Returns 0 or a negative errno. */
long roots_visit(const struct roots *roots);
