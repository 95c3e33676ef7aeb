/* Prints the deadlocks of a report, as text or as JSON. docs/locks.md lists the members. */
#pragma once

#include "locks/deadlocks.h"
#include "report/report.h"

/* The locks of a report, and what its filters leave of them. It must not be moved. */
struct report_locks {
	const struct report *report;
	struct locks locks;
	deadlock_list deadlocks; /* Those of which the filters leave any thread. */
	bool *is_chosen;         /* For each of the profile's samples. */
};

/* The report must be in the middle of report_write(). */
void report_locks_init(struct report_locks *all, const struct report *report);
void report_locks_deinit(struct report_locks *all);

static inline bool report_locks_keep(const struct report_locks *all, const struct wait *wait)
{
	return wait->sample < all->report->profile->samples.count && all->is_chosen[wait->sample];
}

/* An empty line follows each. With a `recording`, only those that begin in it are printed, and
 * the empty line comes before each. */
void deadlocks_print(FILE *out, const struct report_locks *all, const struct recording *recording);

/* The members `deadlocks` and `lock_hazards`, each after a comma. */
void deadlocks_print_json(FILE *out, const struct report_locks *all);

/* The members that name a lock, with no comma before the first. */
void lock_print_json(FILE *out, const struct locks *locks, const struct lock *lock,
		     struct pool *pool);
