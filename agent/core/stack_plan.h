/* Chooses the parts to scan of a stack that is too large to scan in full. Signal-safe.
 *
 * Such a stack is mostly arrays, with clusters of ordinary frames between them. Each cluster leads
 * to the next: by a frame pointer over alloca's space, and by the size of a frame that is fixed.
 * The plan follows all such leads breadth first, so that data which looks like addresses cannot
 * use up the limit before the true leads have had their turn. It reads no stack memory. */
#pragma once

#include "core/modules.h"

#define STACK_PLAN_PARTS 128
#define STACK_PLAN_LEAST_PART 1024u
#define STACK_PLAN_GUESSES 64

/* Large, so it must not live on the program's stack. */
struct stack_plan {
	bool met_new_code; /* frame_sizes.h does not know all of the code yet. */
	/* The rest is private. */
	struct module_table *table;
	uintptr_t sp, top, part_size;
	unsigned most_parts, part_count, parts_taken, guess_count, guesses_taken;
	uintptr_t parts[STACK_PLAN_PARTS], guesses[STACK_PLAN_GUESSES];
};

/* The parts will add up to no more than `bytes`. */
void stack_plan_begin(struct stack_plan *plan, struct module_table *table,
		      const struct snapshot *snapshot, uintptr_t top, uintptr_t bytes);

/* Follows the leads in a word that the scan has kept. */
void stack_plan_follow(struct stack_plan *plan, struct stack_word word);

/* Stores the bounds of a part that overlaps no earlier one. False if there is none. */
bool stack_plan_next(struct stack_plan *plan, uintptr_t *start, uintptr_t *end);

/* Puts the words that the parts gave in rising order. */
void stack_plan_sort(struct stack_words words);
