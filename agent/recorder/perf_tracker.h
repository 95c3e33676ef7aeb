/* Keeps the table of processes up to date from the kernel's records, and from /proc where there are
 * none. */
#pragma once

#include "recorder/perf_events.h"
#include "recorder/recording.h"

struct perf_tracker {
	struct recording *recording;
	struct perf_events *events;
	/* The events see other processes too, so only those in the table are sampled. */
	bool is_filtering;
	uint32_t own_pid;
	uint64_t start_ticks; /* Our own start. A process that is older is no later child. */
	uint32_t awaited_pid; /* Our child, while it still runs our code. */
	/* Takes in the records that are waiting. */
	void (*drain)(struct perf_tracker *tracker);
};

/* Attaches to the processes, and reads them from /proc. False after a message. */
bool perf_tracker_begin(struct perf_tracker *tracker);

/* Takes the first record of a ring that holds no samples. */
void perf_tracker_take(struct perf_tracker *tracker, const struct perf_ring *ring);

/* Reads every process afresh, after records were lost. */
void perf_tracker_recover(struct perf_tracker *tracker);

/* The process of a sample, or null if it is not to be sampled. */
struct process *perf_tracker_process(struct perf_tracker *tracker, uint32_t pid);

/* Forgets the processes that have ended. Returns whether any is left. */
bool perf_tracker_sweep(struct perf_tracker *tracker);
