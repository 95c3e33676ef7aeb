/* Lets the stack decide between rival accounts of a thread's state. For this directory alone. */
#pragma once

#include "unwind/walk.h"

/* One stale return address can pass the checks, but hardly this many in a row. */
#define CONVINCING_LEAD 2

struct trial {
	struct walk_plan plan;
	/* The rest is private. */
	frame_list frames;
	enum ending ending;
	bool fits_link; /* The link register has the address of its first caller. */
};

static inline void plan_cut(struct walk_plan *plan, size_t depth, enum ending ending)
{
	plan->depth = depth;
	plan->ending = ending;
}

/* Walks the stack by each plan, of which there must be one. Returns the plan that the stack proves,
 * or else one that ends where the others part from it. It overwrites the unwinder's frames. */
struct walk_plan trials_choose(const struct walk_task *task, struct trial *trials, size_t count);
