/* What unwinding yields. */
#pragma once

#include "shared/format.h"
#include "unwind/address_space.h"

#define UNWIND_MAX_DEPTH JOURNAL_MAX_WORDS
#define NO_ADDRESS_ID UINT32_MAX

struct unwound_frame {
	uint64_t pc;                 /* With no Thumb bit. */
	const struct region *region; /* Null if the pc lies in none. */
	/* Frames with the same id agree in all but their `tail_frames`. Ids count up from 0, so
	 * they can index an array. A frame with no region has NO_ADDRESS_ID. */
	uint32_t address_id;
	bool is_return, thumb;
	bool is_signal_frame; /* It is in the code that ends a signal handler. */
	/* Its function had left the stack by a tail call. With `is_return`, the pc follows that
	 * jump. Otherwise the jump is not known, and the pc is the function's start or its PLT
	 * stub. */
	bool is_restored;
	/* The restored frames between it and its caller, or null. */
	const struct tail_frames *tail_frames;
	/* The rest is private. */
	bool needs_callees; /* Unwinding beyond it used a register, or a word below its `sp`. */
	uint8_t method;     /* The one that found its caller. */
	uint64_t sp;
};

struct tail_frames {
	size_t count;
	struct unwound_frame at[]; /* Innermost first. */
};

typedef VECTOR(struct unwound_frame) frame_list;

/* Why a stack ends where it does. */
enum ending {
	ENDING_WHOLE,
	ENDING_NO_CODE,   /* The last frame's file is missing. */
	ENDING_NO_RULE,   /* No method knows the last frame. */
	ENDING_NOT_SAVED, /* A register or a word that the rule needs was not recorded. */
	ENDING_DOUBT,     /* The caller that a rule gave failed a check. */
	ENDING_RECORDED,  /* The recorded list of addresses ends here. */
	ENDINGS,
};

struct unwound_stack {
	const struct unwound_frame *frames; /* Innermost first. There is at least one. */
	size_t count;
	const struct tail_frames *tail_frames; /* Between the first and the allocator, or null. */
	/* This many outermost frames, and then the ending too, are those of the previous stack. */
	size_t reused;
	/* A stack of over UNWIND_MAX_DEPTH frames lacks this many, before the frame at this index.
	 * The gap lies in a recursion, so each frame's caller is still right. */
	size_t omitted, omitted_at;
	/* If the stack is only a pc that is in no code: where the link register points, which may
	 * be stale. It has no region unless that follows a call. */
	struct unwound_frame link;
	enum ending ending;
	uint32_t callers_by_method[METHODS];
};

/* The address to look up for a frame. A return address may already belong to the next line or the
 * next function, so a caller is looked up one byte earlier. */
static inline uint64_t lookup_address(uint64_t vaddr, bool is_return)
{
	return vaddr - is_return;
}
