/* Finishes stacks: follows a snapshot to its thread's start, or checks a recorded list of
 * addresses. It stops rather than name a caller that it has no good grounds for. */
#pragma once

#include "unwind/trail.h"

struct applied_rule {
	const struct frame_rule *rule;
	uint64_t cfa;
	uint64_t slots; /* The value of its `slot_register`, or 0. */
};

/* Set the first two members and zero the rest. */
struct unwinder {
	/* Null if `pc` is in no region. Regions must last as long as the unwinder. */
	const struct region *(*region_at)(void *arg, uint64_t pc);
	void *arg;
	uint64_t layout; /* The caller changes it whenever region_at() may answer otherwise. */

	frame_list frames;                   /* Of the last stack, innermost first. */
	uint64_t steps[METHODS];             /* How many callers each method found in it. */
	VECTOR(struct code *) codes;         /* Of every region that was met. */
	VECTOR(struct applied_rule) applied; /* Since the last interrupted frame. */
	struct trail trails[JOURNAL_CONTEXTS];
	struct trail *owner; /* Takes `frames` over when the next stack is begun. */
	struct map sites, calls;
	struct pool pool;
};

enum ending unwind_snapshot(struct unwinder *unwinder, const struct arch *arch,
			    const struct snapshot *snapshot, struct stack_words words);

/* `pcs` holds return addresses, with or without Thumb bits. With `starts_interrupted`, the first is
 * the interrupted pc instead. */
enum ending unwind_recorded(struct unwinder *unwinder, const struct arch *arch, const uint64_t *pcs,
			    size_t depth, bool starts_interrupted);

/* Empties the last stack, for a caller that fills in its own frames. */
void unwind_nothing(struct unwinder *unwinder);

void unwinder_deinit(struct unwinder *unwinder);

/* The link-time address to ask about. A return address may already be the next line's, or the
 * next function's, so for a caller it is one less. */
static inline uint64_t lookup_address(uint64_t vaddr, bool is_return)
{
	return vaddr - is_return;
}
