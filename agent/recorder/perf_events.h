/* The kernel's events and rings for one recording.
 *
 * Each core has two rings. Samples go to one. The records of mappings, forks, execs and exits go to
 * the other, so that a burst of samples cannot push them out. */
#pragma once

#include "recorder/counters.h"
#include "recorder/perf_ring.h"

#define PERF_ALL_THREADS (-1)

struct perf_core {
	int number;
	/* For perf_events_revive: its last sample, how long its events had last been on, and for
	 * how many calls it has sent no sample. */
	uint64_t latest_time, enabled;
	uint32_t silences;
};

/* A descriptor is negative if it could not be opened. */
struct perf_pair {
	int sampler, tracker;
};

struct perf_events {
	struct counter counter;
	struct perf_event_attr sampling, tracking;
	/* There is one event for each core. Otherwise there is one for each core and thread, which
	 * the thread's later threads and children inherit. */
	bool is_per_core;
	struct perf_core *cores; /* Also those that are offline. */
	size_t core_count;
	struct perf_ring *rings; /* A core's ring of samples, and then its other one. */
	size_t ring_count;
	/* With `is_per_core`, there is one for each core. */
	struct perf_pair *pairs;
	size_t pair_count;
	bool is_sampling;
};

/* Returns a descriptor or a negative errno. Either of `tid` and `core` may be -1, for all. */
int perf_open_event(const struct perf_event_attr *attr, int tid, int core);

/* An event that counts nothing, and needs no privilege. */
struct perf_event_attr perf_dummy_event(void);

/* Opens the events of one thread, or of PERF_ALL_THREADS. Returns 0 or a negative errno. */
long perf_events_attach(struct perf_events *events, int tid);

/* A core's events end for good when it goes offline, as it also does at a suspend. This opens them
 * again for each core that is back. Returns whether there was one, whose records were missed. */
bool perf_events_revive(struct perf_events *events);

/* Tracking is on from the start, and sampling off. */
void perf_events_sample(struct perf_events *events, bool is_on);

/* Makes the kernel write the losses of the rings that were full last. It moves us between cores. */
void perf_events_ask_for_losses(const struct perf_events *events);

/* The sums over all sampling events. The times are in nanoseconds. */
struct perf_count {
	uint64_t events, enabled, running;
};

struct perf_count perf_events_count(const struct perf_events *events);

void perf_events_close(struct perf_events *events);
