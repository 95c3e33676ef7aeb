/*
 * Times every wait from the kernel's records of switches. A wait gets its stack from the sample
 * that the kernel takes at the switch, or else from /proc if it lasts long enough.
 */
#pragma once

#include "recorder/perf_samples.h"
#include "recorder/storm.h"
#include "recorder/waiters.h"

struct perf_waiter {
	struct waiter waiter;
	uint64_t looked_us, ticks; /* At the last look that found it unseen and runnable. */
};

struct perf_waits {
	struct waiters waiters;
	struct perf_samples *samples;
	struct perf_events *events;
	bool has_started;
	const struct perf_ring *taken_ring; /* Its first record is being taken. */
	uint32_t switches;    /* Of the threads that are watched, since the last turn. */
	bool may_lack_stacks; /* Some thread may be blocked with no sample. */
	uint64_t long_us;     /* From this age on, a wait gets its stack from /proc. */
	/* For perf_wait_turns.c. */
	struct storm storm;
	bool is_busy; /* The next turn is near, so no switch needs to wake the recorder. */
	uint64_t turn_began_us, switched_us, next_stretch_us, captures_paid_until_us;
};

void perf_waits_init(struct perf_waits *waits, struct perf_samples *samples);

/* Takes the first record of a ring of switches. */
void perf_waits_take(struct perf_waits *waits, struct perf_ring *ring);

/* Looks at the first record of a tracking ring, before the tracker takes it. */
void perf_waits_notice(struct perf_waits *waits, const struct perf_ring *ring);

/* Ends the file in good order, and begins the next. */
void perf_waits_rotate(struct perf_waits *waits, uint64_t time_us);

/* Switches may have been missed between these times, so every thread is unseen again. */
void perf_waits_lose_track(struct perf_waits *waits, uint64_t from_us, uint64_t to_us);

/* Whether no record that is still in the rings shows that the thread has run. */
bool perf_waits_has_stood_still(struct perf_waits *waits, uint32_t tid);
