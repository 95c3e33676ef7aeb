/* Decodes the kernel's samples, and hands those that count to the recording. */
#pragma once

#include "recorder/perf_tracker.h"

struct perf_samples {
	struct perf_tracker *tracker;
	uint64_t
		clock_offset; /* Added to the kernel's times in microseconds, it gives sys_now's. */
	/* Mappings may have changed unseen, so no user address can be trusted. */
	bool is_blind;
	uint64_t count, weight; /* Of all the samples that came. */
	uint64_t lost;
};

/* Takes the first record of a ring that holds samples. */
void perf_samples_take(struct perf_samples *samples, const struct perf_ring *ring);

/* Decodes the first record of a ring of switches' stacks, which must be a sample. It leaves the
 * time, weight and wait as they are. False if its process is not sampled. */
bool perf_samples_read_switch(const struct perf_samples *samples, const struct perf_ring *ring,
			      struct taken_sample *sample,
			      uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH]);

/* Reads only the user state of such a record, which must be a sample with no period. */
void perf_samples_read_user(const struct perf_ring *ring, const struct perf_event_attr *attr,
			    struct user_state *user);
