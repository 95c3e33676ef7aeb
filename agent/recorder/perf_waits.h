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
	uint64_t started_us;                /* When all the events were on, or 0. */
	uint32_t journal;                   /* The one that the waits were last cut for. */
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

/* Comes before anything is written. If the file is nearly full, it ends that in good order. */
void perf_waits_make_room(struct perf_waits *waits, uint64_t time_us);

/* Comes after a drain. The kernel tells of a loss only with a later record, which may never come.
 */
void perf_waits_check_rings(struct perf_waits *waits);

/* Removes the threads that have gone, after records of exits were lost. */
void perf_waits_prune(struct perf_waits *waits);

/* Switches may have been missed between these times, so every thread is unseen again. */
void perf_waits_lose_track(struct perf_waits *waits, uint64_t from_us, uint64_t to_us);
