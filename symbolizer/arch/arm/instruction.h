/* ARM and Thumb instructions, reduced to what they do to the stack and to the flow of control.
 * The encodings are those of the ARMv7-A Architecture Reference Manual, chapters A5 and A6. */
#pragma once

#include "arch/arm/shared/arm_call.h"

#define ARM_SP 13
#define ARM_LR 14
#define ARM_PC 15
#define ARM_ALWAYS 14
#define BIT(number) (1u << (number))

enum operation {
	OP_OTHER, /* Only writes `clobbers`. */
	OP_INVALID,
	OP_TRAP,
	OP_NOP,
	OP_IF_THEN, /* `imm` is its condition and mask. */
	OP_SYSCALL,
	OP_COMPARE,        /* rn with imm */
	OP_CONSTANT,       /* rd = imm */
	OP_ADDRESS,        /* rd = imm, reckoned from the pc */
	OP_MOVE_TOP,       /* The high half of rd = imm */
	OP_ADD,            /* rd = rn + imm */
	OP_ADD_REGISTER,   /* rd = rn + rm */
	OP_SUB_REGISTER,   /* rd = rn - rm */
	OP_SHIFT_LEFT,     /* rd = rn << imm */
	OP_LOAD,           /* `list` from rn + imm, or from imm if rn is the pc. */
	OP_STORE,          /* The same. Both cover `width` bytes, and then add `writeback` to rn. */
	OP_BRANCH,         /* To imm, whose bit 0 is set for Thumb. */
	OP_CALL,           /* The same. */
	OP_CALL_REGISTER,  /* To rm. */
	OP_JUMP_REGISTER,  /* To rm. */
	OP_JUMP_LOADED,    /* To a word of the table at rn. */
	OP_JUMP_COMPUTED,  /* To rn, changed by some arithmetic. */
	OP_JUMP_BY_OFFSET, /* tbb and tbh: by entry rm, of `width` bytes, of the table that follows.
			    */
};

struct instruction {
	uint8_t operation, size, condition;
	uint8_t rd, rn, rm;
	bool reversed; /* The higher of the two registers in `list` comes first. */
	uint16_t list, clobbers;
	uint32_t imm, width, writeback;
};

struct instruction decode_arm(uint32_t word, uint32_t address);

/* `second` is used only if `first` starts a 32-bit instruction. */
struct instruction decode_thumb(uint32_t first, uint32_t second, uint32_t address);

/* What the two instruction sets encode alike. Each takes ARM's layout of the bits. */
struct instruction decode_coprocessor(uint32_t word, uint32_t pc);
struct instruction decode_simd_transfer(uint32_t word);
struct instruction decode_multiple(uint32_t word);

static inline uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & ((2u << (high - low)) - 1);
}

static inline struct instruction simple(enum operation operation)
{
	return (struct instruction){ .operation = (uint8_t)operation };
}

static inline struct instruction clobbering(uint32_t registers)
{
	return (struct instruction){ .clobbers = (uint16_t)(registers & ~BIT(ARM_PC)) };
}

static inline struct instruction with_immediate(enum operation operation, uint32_t rd, uint32_t rn,
						uint32_t imm)
{
	return (struct instruction){
		.operation = (uint8_t)operation, .rd = (uint8_t)rd, .rn = (uint8_t)rn, .imm = imm
	};
}

static inline struct instruction with_register(enum operation operation, uint32_t rd, uint32_t rn,
					       uint32_t rm)
{
	return (struct instruction){ .operation = (uint8_t)operation,
				     .rd = (uint8_t)rd,
				     .rn = (uint8_t)rn,
				     .rm = (uint8_t)rm };
}

/* rd = rn + imm, where reading the pc gives `pc`. */
static inline struct instruction adding(uint32_t rd, uint32_t rn, uint32_t imm, uint32_t pc)
{
	return rn == ARM_PC ? with_immediate(OP_ADDRESS, rd, 0, pc + imm)
			    : with_immediate(OP_ADD, rd, rn, imm);
}

struct addressing {
	uint32_t rn, offset;
	bool add, before, writeback;
};

static inline struct instruction transfer(bool load, uint32_t list, uint32_t width,
					  struct addressing how, uint32_t pc)
{
	uint32_t offset = how.add ? how.offset : -how.offset;

	return (struct instruction){
		.operation = load ? OP_LOAD : OP_STORE,
		.rn = (uint8_t)how.rn,
		.list = (uint16_t)list,
		.width = width,
		.imm = (how.before ? offset : 0) + (how.rn == ARM_PC ? pc & ~3u : 0),
		.writeback = how.writeback ? offset : 0,
	};
}

/* A load or store of less than a word, which can hold no address. */
static inline struct instruction narrow_transfer(bool load, uint32_t rt, uint32_t width,
						 struct addressing how, uint32_t pc)
{
	struct instruction result = transfer(load, 0, width, how, pc);

	result.clobbers = load ? clobbering(BIT(rt)).clobbers : 0;
	return result;
}
