/* What is known of a function's registers and stack at one instruction, in terms of their values
 * at its entry. The sp at entry is the CFA. */
#pragma once

#include "analysis/instruction_set.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_ENTRY,      /* What register `number` held at the entry. */
	VALUE_STACK,      /* The CFA plus `number`. */
	VALUE_CONSTANT,   /* `number` itself. */
	VALUE_ADDRESS,    /* The code range's start plus `number`, computed from the pc. */
	VALUE_STALE_LINK, /* What a call has left in the link register. */
};

/* Frames and code ranges are far smaller than 2 GiB, so `number` has 32 bits on every processor.
 * A 64-bit value that does not fit is unknown. */
struct value {
	uint32_t kind;
	int32_t number;
};

struct abstract_state {
	struct value registers[NO_REGISTER + 1];
	uint32_t saved;               /* The registers whose entry values are on the stack. */
	int32_t slots[MAX_REGISTERS]; /* Where each of those is, as an offset from the CFA. */
	bool cloned;     /* It has made the clone system call, so this may be a new thread. */
	bool popped;     /* It has released the slot of a saved register, as an epilogue does. */
	bool dynamic_sp; /* sp has been computed from another register, as for alloca. */

	/* Jump tables are recognised by the last comparison and the last OP_ADDRESS. */
	uint8_t compared_register; /* The pc if there was none. */
	uint32_t compared_with;
	uint64_t last_address;
};

#define LAYOUT_UNKNOWN INT32_MIN
#define LAYOUT_IN_REGISTER(number) (INT32_MIN + 1 + (int32_t)(number))

/* The part of a state that unwinding needs. Offsets are from the CFA. It has no padding, since
 * layouts are hashed and compared as bytes. */
struct frame_layout {
	/* Where these registers point: an offset, or LAYOUT_UNKNOWN. */
	int32_t sp, frame_pointers[FRAME_POINTERS];
	/* If all of those are unknown: any other register that points into the frame, and where. */
	int32_t other_register, other_offset;
	/* Where the caller's values are: an offset, LAYOUT_IN_REGISTER or LAYOUT_UNKNOWN. The
	 * callee-saved registers are in the order of their numbers. */
	int32_t return_address, callee_saved[MAX_CALLEE_SAVED];
	int32_t saved_sp; /* The offset of the slot that holds the caller's sp, or 0. */
	int32_t cloned;
};

/* Sets up the state at a function's entry. */
void state_init(struct abstract_state *state, const struct instruction_set *isa);

/* Applies `instruction`, but does not jump. A value that it loads into the pc is left in
 * `registers[pc]`. */
void state_apply(struct abstract_state *state, const struct code_range *code,
		 const struct instruction *instruction);

/* Forgets what a called function may overwrite. */
void state_apply_call(struct abstract_state *state, const struct instruction_set *isa);

/* Keeps only what holds in both states. */
void state_merge(struct abstract_state *state, const struct instruction_set *isa,
		 const struct abstract_state *other);

/* Keeps only what holds everywhere between a function's prologue and its epilogue. */
void state_generalize(struct abstract_state *state, const struct instruction_set *isa);

struct frame_layout state_layout(const struct abstract_state *state,
				 const struct instruction_set *isa);

/* Whether the stack and the return address are as they were at the entry, as for a tail call. */
static inline bool layout_is_empty(const struct frame_layout *layout,
				   const struct instruction_set *isa)
{
	return layout->sp == 0 && layout->return_address == LAYOUT_IN_REGISTER(isa->link_register);
}

static inline bool value_is_return_address(struct value value, const struct instruction_set *isa)
{
	return value.kind == VALUE_ENTRY && value.number == isa->link_register;
}

/* The address that a VALUE_ADDRESS stands for, plus `offset`. */
static inline uint64_t value_address(struct value value, const struct code_range *code,
				     uint64_t offset)
{
	uint64_t address = code->start + (uint64_t)value.number + offset;

	return code->isa->word_size == 4 ? (uint32_t)address : address;
}
