/* What /proc says of a thread's stack, in this process or another. `task` is the thread's open
 * directory there. Nothing here touches the stack or disturbs the thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Lowers `*page`, where 0 means none, to the lowest page that is in memory or in swap, among those
 * that overlap the range from `start` to `end`. `has_neighbour` says that another stack may end at
 * `start`. Returns 0 or a negative errno.
 */
long stack_facts_lowest_page(int task, size_t page_size, uint64_t start, uint64_t end,
			     bool has_neighbour, uint64_t *page);

/* The limit of the first stack's size, or 0 if there is none. */
uint64_t stack_facts_limit(int task);

/* Where a thread is blocked. */
struct blocked_call {
	bool is_in_call; /* Otherwise it waits for a page, or is stopped. */
	uint32_t number;
	uint64_t arguments[6], sp, pc;
};

/* False if the thread is running, or the kernel will not say. */
bool stack_facts_call(int task, struct blocked_call *call);
