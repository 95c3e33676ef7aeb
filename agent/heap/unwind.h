/* One capture, which goes from frame to frame and may end in a scan. Under the lock. */
#pragma once

#include "heap/replays.h"
#include "heap/speed.h"
#include "heap/stack_capture.h"

#define WORD sizeof(uintptr_t)

/* What a frame pointer's register holds in the frame at hand. */
struct pointer {
	uintptr_t value, address; /* The second is that of the stack word from which it was read. */
	uintptr_t slot;           /* That word's recorded address, or 0 once it is kept. */
};

struct unwind {
	/* The stack is full once `next` is past `last`, though there is room for one more frame. */
	struct captured_word *first, *next, *last;
	uintptr_t sp, top;                /* `top` is 0 on a stack that is not the thread's own. */
	uintptr_t first_sp;               /* That of the allocator's caller. */
	uintptr_t shift;                  /* Added to a true address to give the recorded one. */
	uintptr_t readable, readable_end; /* The pages that were probed last. */
	uintptr_t code_mask;
	struct pointer fp[2];
	uint32_t code; /* The number of the code address that the frame at hand is at. */
};

static INLINE bool unwind_is_full(const struct unwind *unwind)
{
	return unwind->next > unwind->last;
}

/* For unwind_can_read. */
bool unwind_probe(struct unwind *unwind, uintptr_t address);

/* The address must be below any `top`. */
static INLINE bool unwind_can_read(struct unwind *unwind, uintptr_t address)
{
	return address - unwind->readable < unwind->readable_end - unwind->readable ||
	       unwind_probe(unwind, address);
}

/* Keeps a word, at its recorded address. */
void unwind_keep(struct unwind *unwind, uintptr_t address, enum word_kind kind, uintptr_t what);

/* Keeps the word from which a frame pointer was read, unless that is done. */
void unwind_keep_pointer(struct unwind *unwind, struct pointer *pointer);

/* Goes outward until the stack is full, or a frame cannot be read. */
void unwind_frames(struct unwind *unwind);
