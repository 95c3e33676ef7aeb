/* Finds the waits that cannot end. docs/locks.md says what counts as proof. */
#pragma once

#include "locks/locks.h"

enum deadlock_kind {
	DEADLOCK_CYCLE,
	/* One thread, which the kernel has refused a mutex that inherits priority. */
	DEADLOCK_REFUSED,
	DEADLOCK_ABANDONED, /* One thread, whose lock names an owner that no longer exists. */
	/* A cycle in a backtrace whose threads did not all stand still. It proves nothing. */
	DEADLOCK_UNPROVEN,
};

struct stuck_wait {
	const struct wait *wait;
	uint64_t holder; /* A thread's id, or 0. */
	bool has_holder_ended;
	bool is_refused; /* Then its futex is not the lock. */
};

typedef VECTOR(struct stuck_wait) stuck_list;

struct deadlock {
	enum deadlock_kind kind;
	stuck_list members;      /* Each waits for the next, and the last for the first. */
	stuck_list behind;       /* These wait for a member, or for each other. */
	uint64_t from_us, to_us; /* While all members were blocked. */
	bool is_timed;           /* A member's wait has a timeout. */
	bool is_unfinished;      /* No member's wait ended in the recording. */
	bool ends_with_threads;  /* Nothing is recorded of its members much later. */
	/* How often the same threads met at the same locks and places. The rest is of the longest.
	 */
	size_t times;
};

typedef VECTOR(struct deadlock) deadlock_list;

/* They come by kind, and then the longest first. They point into `locks`. */
deadlock_list deadlocks_find(const struct locks *locks);
void deadlocks_deinit(deadlock_list *deadlocks);
