/* What /proc says of a thread's scheduling and signals. Reading it does not disturb the thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Some lines of /proc/TID/status. */
struct task_status {
	char state;
	uint32_t tracer;
	uint32_t real_uid, effective_uid, real_gid, effective_gid;
	uint32_t sleeps, preemptions; /* How often it has left a processor, for each reason. */
	uint64_t pending_signals, blocked_signals, caught_signals;
	uint64_t capabilities;
};

bool task_status_read(uint32_t tid, struct task_status *status);

static inline uint32_t task_switches(const struct task_status *status)
{
	return status->sleeps + status->preemptions;
}

/* /proc/TID/schedstat. While a thread runs, its time is brought up to date only at each tick. */
struct task_schedule {
	uint64_t running_us, waiting_us;
	uint32_t turns; /* How often it has been given a processor. */
};

/* False if the thread has gone, or the kernel does not keep these. */
bool task_schedule_read(uint32_t pid, uint32_t tid, struct task_schedule *schedule);

/* Whether this kernel keeps them. */
bool task_has_schedule(void);

/* A process's CPU time in microseconds, or 0 if it has gone. It includes the threads that have
 * ended, and anyone may read it. */
uint64_t task_process_time(uint32_t pid);

/* 4 or 8, or else a negative errno. */
long task_word_size(uint32_t tid);
