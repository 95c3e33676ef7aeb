/*
 * The locks that a profile's threads have waited for, and who held each of them when. It is made
 * from the history of a --waits file, or from the labels of a backtrace, in which each thread's
 * wait lasts from time 0 to 1. No filter applies here, and a base is left out. docs/locks.md gives
 * the rules.
 */
#pragma once

#include "locks/frames.h"
#include "locks/names.h"

#define NO_THREAD UINT32_MAX

/* A mutex, a rwlock or another lock of one process, or the end of a thread that is joined. */
struct lock {
	struct lock_name name; /* Its text is not escaped. */
	uint64_t pid;
	uint32_t recording; /* The first that has it. */
	enum lock_sort sort;
	enum futex_type type; /* What was read of it, if anything. */
};

enum holder_doubt {
	HOLDER_KNOWN,
	HOLDER_NOT_READ,
	HOLDER_CHANGING,
	HOLDER_NOT_STORED, /* musl's default mutex. */
	HOLDER_ERASED,     /* By musl, when that thread ended. */
	HOLDER_NO_MUTEX,
	HOLDER_MAY_BE_READERS,
	HOLDER_OUT_OF_SIGHT, /* The id in the lock is of no thread that the recorder could find. */
	HOLDER_DOUBTS,
};

/* The end of a sentence that begins "The holder is unknown, since". Null for HOLDER_KNOWN. */
const char *holder_doubt_text(enum holder_doubt doubt);

/* A stretch of time in which a lock had a waiter, and one holder. */
struct hold {
	uint64_t from_us, to_us;
	uint64_t seen_us; /* When the holder was last seen with the lock. */
	uint64_t tid;     /* 0 if there is a doubt. */
	/* In the profile's threads. NO_THREAD if there is a doubt, or it was not recorded. */
	uint32_t thread;
	uint32_t lock;
	enum holder_doubt doubt;
	bool has_ended; /* The thread no longer existed. */
};

typedef VECTOR(struct hold) hold_list;
typedef VECTOR(uint32_t) wait_indexes;

/* A sighting that is believed. */
struct lock_sighting {
	uint64_t until_us, time_us;
	uint64_t tid; /* 0 if the lock was free. */
	bool is_release, has_ended;
};

/* One word that is waited on, in one recording. A rwlock has two. */
struct lock_word {
	uint64_t address;
	uint32_t recording, lock;
	enum lock_sort sort;
	enum futex_type type;
	uint64_t typed_us; /* When that type was last read. */
	bool is_lock;
	bool is_doubted;   /* Its waiters' frames show that it is no pthread mutex. */
	bool has_an_owner; /* One was read at some time. */
	wait_indexes waits;
	VECTOR(struct lock_sighting) sightings; /* In the order of time. */
	hold_list holds;                        /* Likewise. They cover all of its waits. */
};

/* All that is known of one thread of one file. Each list is in the order of time. */
struct lock_thread {
	uint32_t thread; /* Under its last name. */
	wait_indexes waits;
	VECTOR(const struct cpu_moment *) moments;
	VECTOR(const struct hold *) holds; /* They may overlap. */
	uint64_t until_us;                 /* Where its last stretch ends, or 0. */
	address_list held_until;           /* For each hold, the latest end of any up to it. */
};

struct locks {
	const struct profile *profile;
	VECTOR(struct lock) list;
	/* Waits of every kind. Any `wait` below must be one of these. */
	const struct wait *waits;
	size_t wait_count;
	/* The rest is for the files of this directory, and for sums over many waits. */
	VECTOR(struct lock_word) words;
	VECTOR(struct lock_thread) threads;
	uint32_t *word_of;                   /* For each wait, the index plus one, or 0. */
	uint32_t *file_of;                   /* For each recording, a number for its file. */
	VECTOR(struct wait) made_waits;      /* Those of a backtrace, */
	VECTOR(const struct trace *) traces; /* and the trace of each. */
	struct map thread_index;
	struct pool pool;
};

/* The profile must be named. A report passes its own `region_of` and `arg`. */
void locks_build(struct locks *locks, const struct profile *profile, lock_region_finder *region_of,
		 void *arg);
void locks_deinit(struct locks *locks);

/* Each is null unless this is a wait for a lock or a join. */
const struct lock_word *locks_word_of(const struct locks *locks, const struct wait *wait);
const struct lock *locks_lock_of(const struct locks *locks, const struct wait *wait);

/* Replaces the contents of `holds` with pieces that cover the wait's blocked part, in order. */
void locks_holds_of(const struct locks *locks, const struct wait *wait, hold_list *holds);

/* The first of those pieces, and its index in the word's holds. All others are as they stand there,
 * but for the end of the last. */
struct hold locks_first_hold(const struct locks *locks, const struct wait *wait, size_t *index);

/* The first piece of the thread that held the lock for longest, or else of the longest doubt.
 * `held_us` gets the sum of its pieces. The wait must have a lock. */
struct hold locks_main_holder(const struct locks *locks, const struct wait *wait,
			      uint64_t *held_us);

/* The lock, if any, that this wait's own thread held meanwhile, while another thread waited for it.
 * `overlap_us` gets for how long. A join is no such lock. */
const struct lock *locks_held_during(const struct locks *locks, const struct wait *wait,
				     uint64_t *overlap_us);

/* Whether that recording's waits were sampled through /proc. Their ends are then estimates, so a
 * holder is known to have been in a wait only at the moment when it was seen with the lock. */
bool locks_are_estimated(const struct locks *locks, uint32_t recording);

/* The thread with this id in the same file as `recording`, or null. */
const struct lock_thread *locks_thread(const struct locks *locks, uint32_t recording, uint64_t tid);

/* How many of the thread's waits have begun by this time. */
size_t locks_waits_begun(const struct locks *locks, const struct lock_thread *thread,
			 uint64_t time_us);

/* The thread's wait that is blocked from the one time to the other, or null. */
const struct wait *locks_wait_during(const struct locks *locks, const struct lock_thread *thread,
				     uint64_t from_us, uint64_t to_us);

/* The wait that stands for the trace of a backtrace's thread. Null for any other trace. */
const struct wait *locks_wait_of_trace(const struct locks *locks, const struct trace *trace);

/* Null unless the profile is a backtrace. */
static inline const struct trace *locks_trace_of(const struct locks *locks, const struct wait *wait)
{
	return locks->traces.count ? locks->traces.at[wait - locks->waits] : NULL;
}

static inline uint64_t wait_woken_us(const struct wait *wait)
{
	return wait->start_us + wait->blocked_us;
}

static inline uint64_t wait_resumed_us(const struct wait *wait)
{
	return wait_woken_us(wait) + wait->runnable_us;
}
