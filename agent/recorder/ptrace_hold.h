/*
 * Stops one thread and lets it go. A thread is traced only from hold_begin until its release, so
 * between samples its signals, its parent and its debugger meet nothing of ours.
 *
 * If the recorder dies, the kernel releases the thread, with any signal that it was about to take.
 * That holds only while no wait has collected the stop, so stops are polled for, never waited for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Starts as zeros but for the first two. A process has one, and so at most one thread is held: an
 * exec waits for us to collect the threads that it kills, and we would wait for it in seizing.
 */
struct hold {
	uint32_t pid;
	bool is_own_child;
	uint32_t tid; /* 0 if no thread is held. */
	int signal;   /* The one that the thread was about to take when it stopped, or 0. */
	bool has_run_exec;
	/* The first thread ended as it was seized. The parent cannot wait for the process until we
	 * have, which hold_poll does once the others have ended. */
	bool traces_zombie;
};

enum hold_state {
	HOLD_NONE, /* No thread is held any more. */
	HOLD_AWAITED,
	HOLD_STOPPED,
	HOLD_STOPPED_OTHERWISE, /* A signal, job control or an exec stopped it first. */
};

/* Returns a negative errno on failure. SIGCHLD comes when the thread stops or ends. */
long hold_begin(struct hold *hold, uint32_t tid);

/* Does not wait. */
enum hold_state hold_poll(struct hold *hold);

/* For a stopped thread. If it is being killed, it stays held until hold_poll has seen it end. */
void hold_release(struct hold *hold);
