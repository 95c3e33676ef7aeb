/* What the parts of the wait ledger share. */
#pragma once

#include "profile/wait_ledger.h"

#define NO_TALLY UINT32_MAX

/* A wait's two parts. A wait's sort, for the pools, is its first part. */
enum wait_part {
	PART_BLOCKED,
	PART_RUNNABLE,
	WAIT_PARTS,
};

/* One or more waits at a site, which stand for those that have no sample. */
struct representative {
	uint32_t site;
	uint64_t count, us[WAIT_PARTS];
	size_t in_history; /* Its index there plus one, or 0. */
};

typedef VECTOR(struct representative) representative_list;

/* The part of a pool that lies within the chosen times. */
struct dated_pool {
	uint32_t recording, thread;
	uint64_t from_us, to_us, count, time_us;
};

struct pool_account {
	representative_list recent;        /* Since the last stretch. */
	representative_list all;           /* In this file, added up by site. */
	VECTOR(struct dated_pool) orphans; /* Those that had no recent one. */
};

/* One thread of the file that is being read. */
struct followed_thread {
	uint64_t tid;
	uint32_t recording, thread; /* As of its last record. */
	bool is_waiting, has_stretch, has_wait;
	bool has_run;     /* Since `open` began. */
	uint64_t damages; /* The ledger's count when `open` began. */
	struct wait open; /* It has no length yet. */
	/* While it waits on a futex: that futex, and the waiters before and after it. Each is an
	 * index plus one. */
	uint32_t futex, earlier, later;
	uint64_t first_us;   /* When its first wait began. */
	uint64_t covered_us; /* Where its last stretch ends. */
	struct {
		uint64_t from_us, woken_us, to_us;
		uint32_t tallies[WAIT_PARTS];
	} last; /* Its last wait that has ended. */
	/* At some moment between these times it held a lock that another thread waited for. */
	uint64_t held_from_us, held_to_us;
	struct pool_account pools[WAIT_PARTS];
};

/* A futex that a thread of this file has waited on. */
struct followed_futex {
	uint32_t type;           /* enum futex_type */
	uint32_t site;           /* Of its latest waiter, plus one. */
	uint32_t oldest, newest; /* Of the threads that wait on it now, plus one. */
	bool was_read;
	uint64_t waiter_us;   /* When that began to wait. */
	uint64_t released_us; /* When a waiter was last woken. */
};

/* Beside each of the profile's thread times. These figures ignore the chosen times. */
struct whole_times {
	uint64_t elapsed_us, running_us, waiting_us;
};

/* A wait that touches an end of its file, and may go on in another. */
struct edge_wait {
	struct wait wait;
	bool holds_lock;
	uint64_t run, tid;
};

struct wait_ledger {
	struct profile *profile;
	uint64_t from_us, to_us;
	uint64_t budget; /* How much more time and count the sums have room for. */
	struct map tallies, times, unsampled_sites; /* Each leads to an index. */
	VECTOR(struct whole_times) whole_times;
	VECTOR(struct edge_wait) edges;

	/* These are of one file. */
	VECTOR(struct followed_thread) threads;
	VECTOR(struct followed_futex) futexes;
	struct map thread_index, futex_index, representative_index;
	uint64_t latest_us, damages, damaged_at_us;
	size_t first_in_history;
};

/* How much of the time from `from_us` to `to_us` lies within the chosen times. */
uint64_t wait_books_overlap(const struct wait_ledger *ledger, uint64_t from_us, uint64_t to_us);

/* The part of `amount` that `part` is of `whole`, rounded. It never falls as `part` grows. */
uint64_t wait_books_share(uint64_t amount, uint64_t part, uint64_t whole);

/* The site that stands for a process's waits of this sort whose stack is not known. */
uint32_t wait_books_unsampled_site(struct wait_ledger *ledger, uint32_t recording,
				   enum wait_part sort);

/* Returns the index of the thread's times, in the profile and in `whole_times`. */
size_t wait_books_times(struct wait_ledger *ledger, uint32_t recording, uint32_t thread);

/* Time that was spent at one site, somewhere between two moments. */
struct wait_amount {
	uint32_t site, thread;
	enum wait_part part;
	uint64_t from_us, to_us, count, time_us;
};

/* Adds it to the samples and sums. Returns the index of its tally. */
uint32_t wait_books_add(struct wait_ledger *ledger, struct wait_amount amount);

/* Adds the part of a wait that lies within the chosen times, and with `keeps` also to the history.
 * Each of `tallies` gets an index, or NO_TALLY. Returns its index in the history plus one, or 0. */
size_t wait_books_add_wait(struct wait_ledger *ledger, struct wait wait, bool keeps,
			   uint32_t tallies[WAIT_PARTS]);

/* The thread is added if it is new, which moves the others. */
struct followed_thread *wait_books_thread(struct wait_ledger *ledger, uint64_t tid);

static inline enum wait_part wait_sort(uint32_t flags)
{
	return flags & WAIT_PREEMPTED ? PART_RUNNABLE : PART_BLOCKED;
}

/* wait_futexes.c */

/* The thread has begun its open wait, which may be on no futex. */
void wait_futexes_begin(struct wait_ledger *ledger, struct followed_thread *thread);

/* Returns whether that wait could be part of a deadlock that is worth telling of. */
bool wait_futexes_end(struct wait_ledger *ledger, struct followed_thread *thread,
		      const struct wait *wait);

/* Marks the part of the thread's last wait, if any, in which it held a lock at some moment between
 * these times. */
void wait_futexes_mark_holding(struct wait_ledger *ledger, const struct followed_thread *thread,
			       uint64_t from_us, uint64_t to_us);

/* wait_pools.c */

void wait_pools_add_representative(struct wait_ledger *ledger, struct followed_thread *thread,
				   const struct wait *wait, size_t in_history);
void wait_pools_share(struct wait_ledger *ledger, struct followed_thread *thread,
		      const struct thread_time_record *record);

/* Shares out the pools that had no representative, and frees the threads' accounts. */
void wait_pools_end_file(struct wait_ledger *ledger);
