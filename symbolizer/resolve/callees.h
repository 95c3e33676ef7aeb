/* Tells which of several folded functions a stack is in, by what its caller called. */
#pragma once

#include "resolve/holders.h"

/* A frame of a stack, with what is known of its function. */
struct placed_frame {
	struct module *module;
	uint64_t vaddr;
	bool thumb;
	const struct holder *holder;   /* Null if it has no symbol. */
	const struct claimant *chosen; /* Null unless it was chosen among several. */
};

/* The claimant of `callee` that the call before the return address `caller` names, or null. */
const struct claimant *callees_choose(const struct placed_frame *callee,
				      const struct placed_frame *caller, struct pool *pool);
