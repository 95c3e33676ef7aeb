/* The kernel's events and rings for one recording.
 *
 * Each core has two rings. Samples go to one. The records of mappings, forks, execs and exits go to
 * the other, so that a burst of samples cannot push them out. For waits, the records of switches
 * and their stacks are kept apart for the same reason. */
#pragma once

#include "recorder/counters.h"
#include "recorder/perf_ring.h"
#include "recorder/wake_ups.h"

#define PERF_ALL_THREADS (-1)
/* The kernel copies on past the end of a stack if other memory follows it, and for a switch that is
 * much of the cost. So it is asked for only this much, until a stack turns out to need more. */
#define PERF_SHORT_COPY (16u << 10)

struct perf_core {
	int number;
	/* For perf_events_revive: its last sample, how long its events had last been on, and for
	 * how many calls it has sent no sample. */
	uint64_t latest_time, enabled;
	uint32_t silences;
};

/* The events of one thread or all on one core, by the ring that each writes to. A descriptor is
 * negative if it is not open. */
struct perf_set {
	int fds[RING_ROLES + 1]; /* The last takes the long copies of switches. */
};

struct perf_events {
	struct counter counter;
	struct perf_event_attr sampling, tracking, switching, switch_sampling;
	bool has_switches;        /* The last two are in use. */
	struct wake_ups wake_ups; /* Zeros, unless `switching` is that tracepoint. */
	bool takes_long_copies, takes_stacks;
	uint32_t stacks_in_ring; /* How many samples of switches fit. */
	/* There is one event for each core. Otherwise there is one for each core and thread, which
	 * the thread's later threads and children inherit. */
	bool is_per_core;
	struct perf_core *cores; /* Also those that are offline. */
	size_t core_count;
	struct perf_ring *rings;
	size_t ring_count;
	/* With `is_per_core`, there is one for each core. */
	struct perf_set *sets;
	size_t set_count;
	bool is_sampling;
};

static inline size_t perf_rings_for_core(const struct perf_events *events)
{
	return events->has_switches ? RING_ROLES : RING_SWITCHES;
}

/* Without wake-ups, only a read in time can tell a lock's holder, so an idle recorder must be woken
 * by the first wait. With events for each core, its own waits would wake it too. */
static inline bool perf_wakes_at_each_switch(const struct perf_events *events)
{
	return !events->wake_ups.id && !events->is_per_core;
}

static inline struct perf_ring *perf_ring_of(const struct perf_events *events, size_t core,
					     enum ring_role role)
{
	return &events->rings[core * perf_rings_for_core(events) + role];
}

/* Returns a descriptor or a negative errno. Either of `tid` and `core` may be -1, for all. */
int perf_open_event(const struct perf_event_attr *attr, int tid, int core);

/* Returns 0 if such an event can be opened, or a negative errno. */
long perf_probe(const struct perf_event_attr *attr, int tid, int core);

/* An event that counts nothing, and needs no privilege. */
struct perf_event_attr perf_dummy_event(void);

/* Opens the events of one thread, or of PERF_ALL_THREADS. Returns 0 or a negative errno. */
long perf_events_attach(struct perf_events *events, int tid);

/* A core's events end for good when it goes offline, as it also does at a suspend. This opens them
 * again for each core that is back. Returns whether there was one, whose records were missed. */
bool perf_events_revive(struct perf_events *events);

/* Tracking is on from the start, and sampling off. */
void perf_events_sample(struct perf_events *events, bool is_on);

/* Turns only the stacks of switches on or off. */
void perf_events_take_stacks(struct perf_events *events, bool is_on);

/* From now on, switches get the longest copy. */
void perf_events_lengthen_copies(struct perf_events *events);

/* Makes the kernel write the losses of the rings that were full last. It moves us between cores. */
void perf_events_ask_for_losses(const struct perf_events *events);

/* The sums over all sampling events. The times are in nanoseconds. */
struct perf_count {
	uint64_t events, enabled, running;
};

struct perf_count perf_events_count(const struct perf_events *events);

void perf_events_close(struct perf_events *events);
