/* The threads whose time off the CPU is being recorded, and the writing of their waits. Both ways
 * of finding waits use this. Times are as from sys_now(). */
#pragma once

#include "recorder/blocked.h"
#include "recorder/lock_watch.h"

enum waiter_state {
	WAITER_UNSEEN, /* Nothing says yet what it has been doing since `since_us`. */
	WAITER_RUNNING,
	WAITER_BLOCKED,
	WAITER_PREEMPTED,
};

struct waiter {
	uint32_t pid, tid;
	enum waiter_state state;
	uint64_t since_us;
	/* These are about its present wait. */
	uint64_t woken_us;          /* 0 if no wake-up has been seen. */
	uint32_t journal, number;   /* The file and the process that have its sample, or 0. */
	bool began_earlier, is_new; /* As in enum wait_flag. */
	bool is_long; /* It gets a stack in any case, so it can represent no others. */
	struct watched_lock *lock;
	/* Its present stretch. `from_us` is not yet relative to the start. */
	struct thread_time_record time;
	bool has_changed, has_representative;
	/* The name that its stretches were last written under. */
	uint32_t named_journal, named_number;
	char name[TASK_NAME_SIZE];
	struct waiter *next;
};

struct waiters {
	struct recording *recording;
	struct lock_watch locks;
	struct blocked_reader reader;
	size_t count, size;
	struct waiter *buckets[256];
};

typedef void waiter_visitor(struct waiter *waiter, void *arg);

/* `size` is that of a struct which begins with a waiter. */
void waiters_init(struct waiters *waiters, struct recording *recording, size_t size);

/* Null if there is none. */
struct waiter *waiters_find(struct waiters *waiters, uint32_t tid);

/* It is unseen since that time. */
struct waiter *waiters_add(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t time_us);

/* Writes what is left of it, and frees it. Any wait counts as unfinished. */
void waiters_remove(struct waiters *waiters, struct waiter *waiter, uint64_t time_us);

/* `visit` may remove the one that it is given. */
void waiters_visit(struct waiters *waiters, waiter_visitor *visit, void *arg);

/* Writes the sample of its present wait, which began at `since_us`. */
void waiter_write_wait(struct waiters *waiters, struct waiter *waiter, struct taken_sample *sample);

/* Whether its present wait has a sample in the present file. */
static inline bool waiter_has_sample(const struct waiters *waiters, const struct waiter *waiter)
{
	return waiter->journal == waiters->recording->journal;
}

/* Ends its present state, and begins another. A wait that has no sample goes to its pool, unless it
 * is long. `flags` are enum wait_end_flag. */
void waiter_change(struct waiters *waiters, struct waiter *waiter, enum waiter_state state,
		   uint64_t time_us, uint32_t flags);

/* Writes its present stretch, and begins another. */
void waiter_write_time(struct waiters *waiters, struct waiter *waiter, uint64_t time_us);

/* Whether the file still has room to end every wait and stretch, beside a sample. */
bool waiters_have_room(const struct waiters *waiters);

/* Whether it has room for the stack of a wait that began before it did. Those get only a part of
 * each file, or else they alone could fill one file after another. */
bool waiters_have_room_for_old(const struct waiters *waiters);

/* Ends all waits and stretches, as at the end of a file. The waits go on as new ones. */
void waiters_cut(struct waiters *waiters, uint64_t time_us);
