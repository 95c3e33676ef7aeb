/* Takes the stack of one live thread, by whichever way the program cannot notice. */
#pragma once

#include "recorder/backtrace_hold.h"
#include "recorder/backtrace_locks.h"

/* A thread counts as asleep for good once it has not woken for this long. */
#define SETTLING_US 30000

struct live_thread {
	uint32_t tid;
	uint32_t switches; /* How often it had left a processor, at least SETTLING_US ago. */
	struct lock_look surveyed;
};

struct live_thread live_thread_note(uint32_t tid);

/* Adds the thread to the still, with its stack or with the reason why there is none. It takes a
 * few seconds at most. */
void live_thread_take(struct live_thread noted, struct still *still, struct holder *holder,
		      const struct census *census);
