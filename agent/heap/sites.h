/* The distinct stacks that have allocated, called sites, with their figures. Stacks share their
 * outer words, as a tree. Under the lock. */
#pragma once

#include "heap/stack_capture.h"
#include "heap/table.h"

union site_key {
	struct table_key raw;
	struct {
		uint32_t innermost;     /* The number of its innermost word, or 0 if it has none. */
		uint32_t flags : 8;     /* enum sample_flag */
		uint32_t below_sp : 24; /* How far below sp that word lies. */
		uint32_t group : 31;
		uint32_t is_mapping : 1; /* It calls mmap, not the allocator. */
	};
};

struct site {
	union site_key key;
	size_t live_objects, live_bytes;
	/* What was live when the heap reached `peak`. accounting.c says when these are out of date.
	 */
	size_t peak_objects, peak_bytes, peak;
	uint64_t objects, bytes;
};

/* The number of the site that made `call`, or 0 if the tables are full. Allocations of different
 * `group`s get different sites. */
uint32_t sites_intern(const struct call *call, uint32_t group, bool is_mapping);

/* Numbers go from 1 to the count. The result lasts until a site is added. */
uint32_t sites_count(void);

static inline struct site *sites_get(uint32_t number)
{
	extern struct table sites INTERNAL;

	return (struct site *)sites.items.at + number - 1;
}

/* Rebuilds a site's stack, with its outermost word at the address `top`. `stack->words` must have
 * room for the longest stack. */
void sites_expand(uint32_t number, uintptr_t top, struct captured_stack *stack);

void sites_clear(void);
