/* Decides when to look at how much of each thread's stack has been touched. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It limits the looks at all threads together. It starts as zeros. */
struct look_budget {
	uint64_t spent_until_us;
};

/* When one thread's stack is next due for a look. It starts as zeros. */
struct look_schedule {
	uint64_t next_us;
	uint32_t interval_us;
	bool has_run; /* The caller sets it if the thread has run since the last look. */
};

bool look_budget_allows(const struct look_budget *budget, uint64_t now_us);

/*
 * Whether a look at a stack of `size` bytes is due, in which case it counts as taken. glibc drops
 * most of a stack's pages when its thread ends, so a young thread gets frequent looks. With
 * `is_seldom` it gets few, and each counts for more, as it may have to read the list of mappings.
 */
bool look_take(struct look_schedule *schedule, struct look_budget *budget, uint64_t now_us,
	       size_t size, bool is_seldom);
