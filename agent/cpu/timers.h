/* Finds the program's threads in /proc, and keeps a timer on each.
 *
 * A timer on a thread's own CPU clock signals that thread alone, counts what it missed, and ends
 * at exec. ITIMER_PROF does none of these. All but the last two is for the service thread. */
#pragma once

#include "core/capture.h"

struct timed_thread {
	int tid; /* 0 in a free slot. */
	int timer;
	uint32_t scan;         /* The last scan that saw it. */
	uint64_t audited_time; /* Its CPU time at the last audit. */
	bool silent;           /* Its time is being counted as lost. */
	/* The thread's own handler writes these. */
	atomic_bool signalled;
	struct stack_extent stack;
	uint32_t resting_since; /* The low bits of a time, or 0. */
};

/* Returns 0 or a negative errno. */
long timers_open(uint32_t period, bool wall_clock);
void timers_close(void);

/* Close and open its descriptor. The timers run on. */
void timers_suspend(void);
long timers_resume(void);

/* Gives each new thread a timer that sends `signal`, and drops those of threads that ended. With
 * another signal than last time, all start anew. Returns how many threads it added. */
unsigned timers_scan(int signal);

/* Reports the threads that use CPU time but take no signal. */
void timers_audit(void (*lost)(enum loss_reason reason, int tid, uint32_t periods));

/* The thread that a timer's signal value stands for, if that is `tid`. Signal-safe. */
struct timed_thread *timers_thread(int value, int tid);

/* Puts off the thread's next signal until `pause` from now. Signal-safe. */
void timers_postpone(const struct timed_thread *thread, uint32_t pause);
