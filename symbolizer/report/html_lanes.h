/* Sorts a profile's waits into a lane for each thread, and chooses those that the HTML report keeps
 * singly. Whatever the size of the profile, the lanes and those waits are limited in number. */
#pragma once

#include "report/deadlock_print.h"

/* page-lanes-model.js has the same order. What is left of a lane's time is unaccounted for. */
enum lane_state {
	LANE_RUNNING,
	LANE_RUNNABLE,
	LANE_ON_LOCK,
	LANE_BLOCKED,  /* On anything else. */
	LANE_FILTERED, /* In a wait that the filters leave out. */
	LANE_ABSENT,   /* Between two threads that have had the same id. */
	LANE_STATES,
};

struct lane_wait {
	uint64_t from_us, woken_us, to_us; /* It is cut, so that it overlaps no other. */
	const struct wait *wait;
	bool is_filtered, is_single;
	bool concerns_lock; /* It is for one, or its thread held one that another waited for. */
};

struct lane_stretch {
	uint64_t from_us, to_us; /* Likewise. */
	const struct thread_time_record *record;
	double state_us[LANE_STATES]; /* Its running time, and what its pools are taken to be. */
};

struct lane {
	uint32_t recording; /* The last that has it. */
	uint32_t thread;    /* Under its last name. */
	VECTOR(struct lane_wait) waits;
	VECTOR(struct lane_stretch) stretches;
	uint64_t from_us, to_us;
	double total_us[LANE_STATES + 1]; /* The last is the time that is unaccounted for. */
	double wait_count;                /* Without those that are filtered. */
	size_t singles;
	double busy_us; /* Its time in anything but waiting for work. */
};

struct lanes {
	const struct report *report;
	const struct report_locks *all;
	const struct locks *locks;
	VECTOR(struct lane) list; /* The busiest first. */
	size_t omitted;           /* How many idler threads are beyond the limit. */
	struct map index;         /* Private. */
};

/* The lanes borrow `all`. A base has none. */
void lanes_build(struct lanes *lanes, const struct report_locks *all);
void lanes_deinit(struct lanes *lanes);

/* The index of the lane that a thread has in the same file as `recording`, or -1. */
ptrdiff_t lanes_find(const struct lanes *lanes, uint32_t recording, uint32_t thread);

bool lane_is_idle(const struct lane *lane);

static inline enum lane_state lane_blocked_state(const struct lane_wait *wait)
{
	return wait->is_filtered                    ? LANE_FILTERED
	       : wait->wait->kind == WAIT_KIND_LOCK ? LANE_ON_LOCK
						    : LANE_BLOCKED;
}

static inline enum lane_state lane_runnable_state(const struct lane_wait *wait)
{
	return wait->is_filtered ? LANE_FILTERED : LANE_RUNNABLE;
}
