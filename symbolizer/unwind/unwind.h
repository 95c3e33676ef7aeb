/* Finishes stacks: follows a snapshot to its thread's start, or checks a recorded list of
 * addresses. It stops rather than name a caller that it has no good grounds for. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/methods.h"

#define UNWIND_MAX_DEPTH JOURNAL_MAX_WORDS

/* The code at a range of run-time addresses. */
struct region {
	uint64_t start;
	uint64_t bias;      /* A run-time address less its link-time address. */
	struct code *code;  /* Null if no file has been found for it. */
	struct bytes image; /* Its first bytes, where the profile carries them. */
	bool has_entry;     /* A process begins at its file's entry point. */
	bool is_loader;
	bool is_vectors; /* ARM's page of kernel helpers. */
	uint32_t id;     /* The caller's own. */
	/* The first region with the same code, perhaps itself. Frames are moved to that one, so
	 * that runs with different load addresses share their stacks, and what is known of each
	 * address. */
	const struct region *first;
};

struct unwound_frame {
	uint64_t pc;                 /* With no Thumb bit. */
	const struct region *region; /* Null if it lies in none. */
	bool is_return, thumb;
	uint32_t *note; /* The caller's own, kept with this address and at first 0. May be null. */
};

enum ending {
	ENDING_WHOLE,
	ENDING_NO_CODE,   /* The last frame's file is missing. */
	ENDING_NO_RULE,   /* No method knows the last frame. */
	ENDING_NOT_SAVED, /* What a rule needs is not in the snapshot. */
	ENDING_DOUBT,     /* The caller that a rule gave failed a check. */
	ENDING_RECORDED,  /* gperftools recorded no more. */
	ENDINGS,
};

struct applied_rule {
	const struct frame_rule *rule;
	uint64_t cfa;
};

/* Set the first two members and zero the rest. */
struct unwinder {
	/* Null if `pc` is in no region. Regions must last as long as the unwinder. */
	const struct region *(*region_at)(void *arg, uint64_t pc);
	void *arg;
	uint64_t layout; /* The caller changes it whenever region_at() may answer otherwise. */

	VECTOR(struct unwound_frame) frames; /* Of the last stack, innermost first. */
	uint64_t steps[METHODS];             /* How many callers each method found in it. */
	VECTOR(struct code *) codes;         /* Of every region that was met. */
	VECTOR(struct applied_rule) applied; /* Since the last interrupted frame. */
	struct map sites, calls;
	struct pool pool;
};

enum ending unwind_snapshot(struct unwinder *unwinder, unsigned machine,
			    const struct snapshot *snapshot, struct stack_words words);

/* `pcs` holds return addresses, with or without Thumb bits. With `starts_interrupted`, the first is
 * the interrupted pc instead. */
enum ending unwind_recorded(struct unwinder *unwinder, unsigned machine, const uint64_t *pcs,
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
