/* Follows the CPU time of a process's threads, and tells which of them are at work. */
#pragma once

#include "recorder/proc.h"

/* What holds for all threads. */
struct meter {
	uint32_t period_us;
	bool user_only, has_schedstat;
};

struct metered_thread {
	uint32_t tid;
	bool is_listed, was_refused;
	bool is_unclear; /* The last look, a moment ago, was unclear. The next will not be. */
	uint64_t cpu_us;
	int64_t owed_us; /* CPU time that no sample stands for yet. Rounding can make it negative.
			  */
	uint64_t advanced_us; /* When `cpu_us` was last seen to rise. */
	/* It is not stopped before this time. Stops in a row that break a call put it off longer.
	 */
	uint64_t spared_until_us;
	unsigned broken_calls;
	/* At the last look at its state. */
	struct {
		uint64_t running_us, waiting_us;
		uint32_t sleeps, preemptions;
	} seen;
	bool has_wrong_turns; /* The kernel has missed some in its count. */
};

/* Starts as zeros. */
struct thread_meters {
	struct metered_thread *at; /* Valid until the next update. */
	size_t count;
	int64_t unexplained_us; /* The process's time, less that of the threads which were read. */
};

/*
 * Reads the threads' times, given that the process has used `used_us` since the last call. With
 * `is_gap`, what they have used so far is not owed, as no sample could be taken of it.
 */
void meters_update(struct thread_meters *meters, const struct meter *meter, uint32_t pid,
		   uint64_t used_us, bool is_gap);

/* Null if there is none. */
struct metered_thread *meters_find(struct thread_meters *meters, uint32_t tid);

/* Whether it has used enough time for a sample, and may be stopped. */
bool meter_is_due(const struct meter *meter, const struct metered_thread *thread, uint64_t now_us);

/* The weight for a sample of it that was just taken, which settles what it is owed. */
uint64_t meter_settle(const struct meter *meter, struct thread_meters *meters, uint32_t pid,
		      struct metered_thread *thread);

enum activity {
	ACTIVITY_IDLE, /* It is blocked, stopped, or waiting for a processor. */
	ACTIVITY_AT_WORK,
	ACTIVITY_UNCLEAR, /* Another look after a moment will tell. */
	ACTIVITY_TRACED,
};

/* `stat` was just read, and says that the thread is runnable. */
enum activity meter_activity(const struct meter *meter, uint32_t pid, struct metered_thread *thread,
			     const struct task_stat *stat);
