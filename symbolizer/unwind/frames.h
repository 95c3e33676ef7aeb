/* What unwinding yields. */
#pragma once

#include "shared/format.h"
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
	uint32_t *note; /* The caller's own, kept with this address and at first 0. May be null. */
	/* The same, but kept while this frame and all beyond it last from snapshot to snapshot. */
	uint32_t stack_note;
	bool is_return, thumb;
	/* The rest is private. */
	bool looks_inward; /* The walk beyond it has used a register, or a word below `sp`. */
	uint8_t method;    /* That found its caller. */
	uint64_t sp;
};

typedef VECTOR(struct unwound_frame) frame_list;

enum ending {
	ENDING_WHOLE,
	ENDING_NO_CODE,   /* The last frame's file is missing. */
	ENDING_NO_RULE,   /* No method knows the last frame. */
	ENDING_NOT_SAVED, /* What a rule needs is not in the snapshot. */
	ENDING_DOUBT,     /* The caller that a rule gave failed a check. */
	ENDING_RECORDED,  /* gperftools recorded no more. */
	ENDINGS,
};
