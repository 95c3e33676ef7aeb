/* What is known of a function's registers and stack at one instruction, in terms of their values
 * at its entry. The sp at entry is the CFA. */
#pragma once

#include "analysis/instruction_set.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_ENTRY,    /* What register `number` held at the entry. */
	VALUE_STACK,    /* The CFA plus `number`. */
	VALUE_CONSTANT, /* `number` itself. */
	VALUE_ADDRESS,  /* The code range's start plus `number`, computed from the pc. */
	VALUE_MOVED,    /* Where sp was after it last moved by an unknown amount, plus `number`. */
	VALUE_RECORD,   /* The address of the frame record, if that is not known as VALUE_STACK. */
	VALUE_SLACK,    /* The low bits of a stack address, plus `number`. */
	VALUE_STALE_LINK, /* What a call has left in the link register: for certain if `number`
			     is 1. */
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
	uint32_t restored;            /* Those that have been loaded from there again. */

	/* These lie at offsets like a VALUE_MOVED's, or are LAYOUT_UNKNOWN. The anchor is a word
	 * that points into the original frame, at the CFA plus `anchor_target`. The frame record is
	 * the caller's frame pointer, followed by the return address. */
	int32_t anchor, anchor_target, record;

	uint8_t slack_mask; /* The bits that a VALUE_SLACK has. A function may take them only once.
			     */
	uint8_t stretch;    /* As in a frame_rule. */
	bool cloned;        /* It has made the clone system call, so this may be a new thread. */
	bool popped;        /* It has released the slot of a saved register, as an epilogue does. */
	bool dynamic_sp;    /* sp has been computed from another register, as for alloca. */

	/* Jump tables are recognised by the last comparison and the last OP_ADDRESS. */
	uint8_t compared_register; /* The pc if there was none. */
	uint32_t compared_with;
	uint64_t last_address;
};

#define LAYOUT_UNKNOWN INT32_MIN

/* Sets up the state at a function's entry. */
void state_init(struct abstract_state *state, const struct instruction_set *isa);

/* Applies `instruction`, but does not jump. A value that it loads into the pc is left in
 * `registers[pc]`. */
void state_apply(struct abstract_state *state, const struct code_range *code,
		 const struct instruction *instruction);

/* The registers that can carry an unsaved return address across a call. One that every callee
 * preserves is preferred. */
uint32_t state_return_copies(const struct abstract_state *state, const struct instruction_set *isa);

/* Whether a call would leave the return address in a slot or in another register. */
bool state_keeps_return_address(const struct abstract_state *state,
				const struct instruction_set *isa);

/* Forgets what a called function may overwrite. Code that keeps its only return address in a
 * scratch register knows that the callee leaves that one alone. */
void state_apply_call(struct abstract_state *state, const struct instruction_set *isa);

/* Keeps only what holds in both states. */
void state_merge(struct abstract_state *state, const struct instruction_set *isa,
		 const struct abstract_state *other);

/* Keeps only what holds everywhere between a function's prologue and its epilogue. */
void state_generalize(struct abstract_state *state, const struct instruction_set *isa);

static inline bool value_is_entry(struct value value, unsigned number)
{
	return value.kind == VALUE_ENTRY && value.number == (int32_t)number;
}

static inline bool value_is_return_address(struct value value, const struct instruction_set *isa)
{
	return value_is_entry(value, isa->link_register);
}

/* The address that a VALUE_ADDRESS stands for, plus `offset`. */
static inline uint64_t value_address(struct value value, const struct code_range *code,
				     uint64_t offset)
{
	uint64_t address = code->start + (uint64_t)value.number + offset;

	return code->isa->word_size == 4 ? (uint32_t)address : address;
}
