/* Turns the labels of a backtrace's threads into waits and sightings. */
#pragma once

#include "locks/locks.h"

/* What a thread's labels say. See LABEL_FUTEX. */
struct still_futex {
	uint64_t address; /* 0 if it waits on no futex that may be a lock. */
	uint64_t type, flags, owner;
};

struct still_futex still_futex_of(const struct profile *profile, const struct trace *trace);

/* Fills `made_waits` and `traces`, with one of each for every thread. */
void still_waits_make(struct locks *locks);
