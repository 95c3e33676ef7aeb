/* What is known of a function's registers and stack at one instruction, in terms of their values
 * at its entry. The sp at entry is the CFA. */
#pragma once

#include "arch/arm/instruction.h"
#include "elf/file.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_ENTRY, /* What register `number` held at the entry. */
	VALUE_STACK, /* The CFA plus `number`. */
	VALUE_CONSTANT,
	VALUE_ADDRESS, /* A constant that was reckoned from the pc. */
	VALUE_SPENT,   /* lr, after a call has returned. */
};

struct value {
	uint32_t kind, number;
};

struct arm_state {
	struct value registers[16];
	uint32_t slots[16]; /* Where each entry value in `saved` lies, from the CFA. */
	uint16_t saved;
	bool cloned;   /* It has made the clone system call, so this may be a new thread. */
	bool unwound;  /* It has taken down a frame. */
	bool variable; /* sp has moved by a register, as for alloca. */
	/* For jump tables: the last address reckoned from the pc, and the last comparison. */
	uint8_t compared;
	uint32_t table, bound;
};

#define FRAME_UNKNOWN INT32_MIN
#define FRAME_IN_REGISTER(number) (INT32_MIN + 1 + (int32_t)(number))
#define FRAME_KEPT 9 /* r4 to r11, and lr. */
#define FRAME_RETURN (FRAME_KEPT - 1)

/* The part of a state that unwinding needs. Offsets are from the CFA. */
struct arm_frame {
	int32_t sp, r7, r11;      /* An offset, or FRAME_UNKNOWN. */
	int32_t kept[FRAME_KEPT]; /* An offset, FRAME_IN_REGISTER or FRAME_UNKNOWN. */
	int32_t saved_sp;         /* An offset, or 0. */
	int32_t cloned;
	/* Where none of the first three is known: some other register that is, and its offset. */
	int32_t spare, spare_offset;
};

static inline unsigned frame_kept_register(unsigned index)
{
	return index == FRAME_RETURN ? ARM_LR : index + 4;
}

struct arm_state arm_state_at_entry(void);

/* Applies `instruction`, but for any change of the pc: what it loads into that is left in
 * `registers[ARM_PC]`. Constants are read from `file`. */
void arm_state_apply(struct arm_state *state, const struct instruction *instruction,
		     const struct elf_file *file);

void arm_state_call(struct arm_state *state);

/* Keeps what holds in both. */
void arm_state_merge(struct arm_state *state, const struct arm_state *other);

/* Keeps what holds throughout a function's body. */
void arm_state_generalize(struct arm_state *state);

struct arm_frame arm_state_frame(const struct arm_state *state);

/* Whether nothing is on the stack and the return address is in lr, as at a tail call. */
bool arm_frame_is_empty(const struct arm_frame *frame);

static inline bool value_is_return_address(struct value value)
{
	return value.kind == VALUE_ENTRY && value.number == ARM_LR;
}
