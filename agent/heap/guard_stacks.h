/* The stacks that allocated and freed each guarded block. Unlike sites, they are forgotten when
 * their place is used again, so they take no more memory as time goes by. Under the lock. */
#pragma once

#include "heap/guard_pool.h"
#include "heap/stack_capture.h"

struct guard_moment {
	uint64_t time; /* By sys_now. */
	int tid;
};

/* Replaces one of a place's stacks, as the calling thread's at this moment. If `stack` is null or
 * memory is short, the place then has none. */
void guard_stacks_keep(struct place *place, enum place_event event,
		       const struct captured_stack *stack);

/* Like sites_expand. False if the place has no such stack. */
bool guard_stacks_expand(const struct place *place, enum place_event event, uintptr_t top,
			 struct captured_stack *stack, struct guard_moment *moment);
