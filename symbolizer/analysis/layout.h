/* Where a frame and the caller's registers are, at one instruction. */
#pragma once

#include "analysis/state.h"

#define LAYOUT_IN_REGISTER(number) (INT32_MIN + 1 + (int32_t)(number))

/* The part of a state that unwinding needs. Offsets are from the CFA. It has no padding, since
 * layouts are hashed and compared as bytes. */
struct frame_layout {
	/* Where these registers point: an offset, or LAYOUT_UNKNOWN. */
	int32_t sp, frame_pointers[FRAME_POINTERS];
	/* If all of those are unknown: any other register that points into the frame, and where. */
	int32_t other_register, other_offset;
	/* If sp is unknown: the anchor's offset from sp, or LAYOUT_UNKNOWN, and where it points. */
	int32_t anchor, anchor_target;
	/* Where the caller's values are: an offset, LAYOUT_IN_REGISTER or LAYOUT_UNKNOWN. The
	 * callee-saved registers are in the order of their numbers. */
	int32_t return_address, callee_saved[MAX_CALLEE_SAVED];
	int32_t saved_sp; /* The offset of the slot that holds the caller's sp, or 0. */
	/* A register other than the link register that has an unsaved return address, as a
	 * LAYOUT_IN_REGISTER, or else LAYOUT_UNKNOWN. */
	int32_t return_copy;
	int16_t stretch;
	bool cloned;
	bool has_record; /* The first frame pointer points to a frame record. */
};

struct frame_layout state_layout(const struct abstract_state *state,
				 const struct instruction_set *isa);

/* Whether its layout is empty. */
bool state_has_no_frame(const struct abstract_state *state, const struct instruction_set *isa);

/* True only if applying `instruction` to `state` leaves its layout as it is. */
bool state_keeps_layout(const struct abstract_state *state, const struct instruction_set *isa,
			const struct instruction *instruction);

/* Whether the stack and the return address are as they were at the entry, as for a tail call. */
static inline bool layout_is_empty(const struct frame_layout *layout,
				   const struct instruction_set *isa)
{
	return layout->sp == 0 && layout->return_address == LAYOUT_IN_REGISTER(isa->link_register);
}
