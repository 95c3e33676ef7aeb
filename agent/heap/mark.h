/* Finds which blocks the program can still reach. For the service thread, under the lock. */
#pragma once

#include "heap/roots.h"

enum mark {
	MARK_NONE,
	MARK_DIRECT,   /* A leak that no other leak points to, or the first of a ring of them. */
	MARK_INDIRECT, /* A leak that another points to. */
	MARK_REACHED,
};

/* Gives each of the blocks, which are in rising order, one of the last three marks. Those that are
 * already marked as reached count as roots. Returns 0 or a negative errno. */
long mark_reachable(struct block *blocks, size_t count, const struct paused_thread *exiting);
