/* The state of one path that is being explored. For explore.c, joins.c and execute.c alone. */
#pragma once

#include "analysis/speculation.h"

struct explorer {
	struct speculation *speculation;
	const struct frame_map *map;
	const struct instruction_set *isa;
	uint64_t address;   /* With its mode bit. */
	bool after_call;    /* Only padding has come since a call, which may not return. */
	bool after_padding; /* The path began with padding after a call, as a new function would. */
	unsigned run;       /* How many unconditional instructions other than padding have come. */
	uint8_t if_then;    /* See apply_if_then in struct instruction_set. */
	/* A conditional instruction forks the state, and the next unconditional one merges it. In
	 * between, the first state applies if `condition` holds, and the second if not. */
	bool forked;
	uint8_t condition;
	struct abstract_state *states;
	uint32_t layout; /* The index of the first state's layout plus one, or 0 if it is not known.
			  */
};

/* Reports a contradiction that the path cannot go on from, however lenient the attempt is. */
static inline bool dead_end(struct speculation *speculation)
{
	speculation_contradict(speculation);
	return false;
}

static inline void add_exit(struct speculation *speculation, uint64_t target)
{
	*PUSH(speculation_function(speculation)->exits) =
		(struct code_exit){ target, speculation->from };
}

static inline uint8_t current_mode(const struct explorer *explorer)
{
	return (uint8_t)(explorer->address & explorer->isa->mode_bit);
}

/* Gives the function a frame pointer, if it has none, from those whose offsets are known. */
void explorer_choose_frame_pointer(struct explorer *explorer,
				   const int32_t offsets[FRAME_POINTERS]);

/* Whether the current address is unexplored code that can belong to the current function. */
bool explorer_may_enter(struct explorer *explorer, bool by_branch);

/* Executes `instruction` as if its condition held. Returns whether the next instruction follows. */
bool explorer_execute(struct explorer *explorer, const struct instruction *instruction,
		      struct abstract_state *state);
