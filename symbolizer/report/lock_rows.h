/* The rows of --locks, for its text and its JSON. */
#pragma once

#include "locks/tally.h"
#include "report/deadlock_print.h"

struct wait_total {
	double us, count;
	uint64_t longest_us;
	wait_indexes waits;
};

/* The waits for one lock from one place. */
struct lock_site {
	struct wait_total total;
	uint32_t place;
	VECTOR(uint32_t) threads;
};

struct lock_row {
	struct wait_total total;
	const struct lock *lock;
	/* lock_row_fill() adds these. Each has the longest first. */
	VECTOR(struct lock_site) sites;
	holder_list holders;
};

struct lock_rows {
	const struct report_locks *all;
	struct places_of_stacks places;
	VECTOR(struct lock_row) list; /* The longest first. Joins have none. */
	double us;
};

void lock_rows_build(struct lock_rows *rows, const struct report_locks *all);
void lock_row_fill(struct lock_rows *rows, struct lock_row *row);
void lock_rows_deinit(struct lock_rows *rows);
