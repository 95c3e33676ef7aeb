/*
 * Keeps the recorder running while it holds a thread, which only it can release.
 *
 * It runs ahead of ordinary threads where that is allowed, and puts off Ctrl-Z. SIGSTOP cannot be
 * put off, so a timer sends SIGCONT, and the recorder stops itself again once it holds nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GUARD_TIMERS 2

struct guard {
	int timers[GUARD_TIMERS]; /* Negative where the kernel gave none. */
	bool is_on;
	uint64_t since_us, mask;
	int priority; /* The real-time priority that the guard has set, or 0. */
};

void guard_init(struct guard *guard);
void guard_deinit(struct guard *guard);

/*
 * Puts the recorder ahead of a thread with this real-time priority, for good. Otherwise it would
 * never find that thread running on its own processor, and a less urgent one could prolong a stop.
 */
void guard_outrank(struct guard *guard, uint32_t priority);

/* Call it before each hold, and again at intervals while any lasts. */
void guard_raise(struct guard *guard);

/* Call it when no thread is held. The recorder may be suspended in it. */
void guard_lower(struct guard *guard);
