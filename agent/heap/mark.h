/* Finds which blocks the program can still reach. For the service thread, under the lock. */
#pragma once

#include "heap/roots.h"

enum mark {
	MARK_NONE,
	MARK_DIRECT,   /* A leak that no other leak points to, or the first of a cycle. */
	MARK_INDIRECT, /* A leak that another points to. */
	MARK_REACHED,
};

/* Marks each block as a direct leak, an indirect leak or reached. The blocks must be in rising
 * order. Those that are already marked as reached count as roots. Returns 0 or a negative errno. */
long mark_reachable(struct block *blocks, size_t count, const struct paused_thread *exiting);
