/*
 * Estimates waits where the kernel gives no samples of switches. It looks at the threads through
 * /proc about once a period, and stops none. The kernel's counters say how long each thread has run
 * and waited for a processor. The rest of the time goes to the waits that the looks find.
 */
#pragma once

#include "recorder/waiters.h"

struct proc_waits {
	struct waiters waiters;
	/* The caller sets these. Without perf events, no one else keeps mappings up to date. */
	bool reads_mappings;
	const uint32_t *awaited_pid; /* As in struct perf_tracker, or null. */
	uint64_t changed_us;         /* A result: when a look last found that a thread had run. */
	/* The rest is private. */
	bool has_schedstat;
	uint64_t start_us, looked_us, next_stretch_us, cost_us;
	uint32_t own_pid, cores, random;
};

void proc_waits_init(struct proc_waits *waits, struct recording *recording);

/* Looks at the threads of every process in the recording's table. Returns when to look next. */
uint64_t proc_waits_look(struct proc_waits *waits);

/* Comes before a process leaves that table. */
void proc_waits_forget(struct proc_waits *waits, uint32_t pid);

void proc_waits_finish(struct proc_waits *waits);
