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
	/* The recorder's real-time priority between holds, and now. Both are 0 if it has none. */
	int usual_priority, priority;
	bool has_changed_policy;
};

void guard_init(struct guard *guard);
void guard_deinit(struct guard *guard);

/* Call it before each hold, and again at intervals while any lasts. `priority` is the real-time
 * priority of the thread, or 0. */
void guard_raise(struct guard *guard, uint32_t priority);

/* Call it when no thread is held. The recorder may be suspended in it. */
void guard_lower(struct guard *guard);
