/* Reads the locks that threads are waiting for, and writes who holds them. */
#pragma once

#include "recorder/recording.h"

/* For this long after `last_urgent_us`, locks should be read within a few milliseconds. */
#define LOCK_URGENCY_US SECONDS(1)

/* One futex that may be a lock, for as long as it has waiters. */
struct watched_lock {
	uint32_t pid;
	uint32_t waiters;
	bool is_crowded; /* It has had several at once. */
	uint32_t reader; /* The thread through which it is read, which is its latest waiter. */
	uint32_t holder; /* At the last read, or 0. */
	unsigned word_size;
	struct futex_wait futex;
	uint64_t next_read_us;
	uint32_t interval_us;
	struct watched_lock *next;
};

/* All but `recording` starts as zeros. */
struct lock_watch {
	struct recording *recording;
	struct watched_lock *locks;
	uint64_t next_read_us; /* No lock is due before this. */
	/* When a thread last ended a wait of which a release alone would not tell enough. */
	uint64_t last_urgent_us;
	/* The host needs one good read of a lock to know that it is one. This counts the waits
	 * for some locks that are left to get that read in. */
	struct lock_trial {
		uint32_t pid, waits_left;
		uint64_t address;
		bool is_join;
	} trials[64];
	/* It is set where the journal cannot tell when a waiter was woken. */
	bool checks_waiters;
	/* Optional. Whether the journal has this thread in a wait that it has in fact left, which
	 * would then seem to be what it did with the lock. */
	bool (*is_out_of_date)(void *arg, uint32_t tid);
	void *arg;
};

/* For a thread that has begun this wait. Returns null if it is not for a lock. */
struct watched_lock *lock_watch_join(struct lock_watch *watch, const struct taken_sample *sample);

/* For one that was blocked between these times. The lock may be freed. */
void lock_watch_leave(struct lock_watch *watch, struct watched_lock *lock, uint64_t from_us,
		      uint64_t to_us);

/* `tid` has woken one of its waiters through the futex itself. */
void lock_watch_release(struct lock_watch *watch, const struct watched_lock *lock, uint32_t tid,
			uint64_t time_us);

/* Reads some of the locks that are due, or all locks. */
void lock_watch_read(struct lock_watch *watch, bool all);
