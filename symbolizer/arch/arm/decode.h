/* The decoders of ARM and Thumb instructions, and the parts that they share.
 * The encodings are those of the ARMv7-A Architecture Reference Manual, chapters A5 and A6.
 * A parameter called `pc` is the value that the instruction gets when it reads the pc. */
#pragma once

#include "analysis/instruction.h"
#include "arch/arm/registers.h"
#include "arch/arm/shared/arm_call.h"

#define ARM_PUSH_LR 0xe52de004 /* str lr, [sp, #-4]! */

/* Whether a Thumb instruction that starts with this halfword has a second one. */
static inline bool thumb_is_wide(uint32_t first)
{
	return first >= 0xe800;
}

struct instruction decode_arm(uint32_t word, uint32_t address);

/* `second` is used only if `first` starts a 32-bit instruction. */
struct instruction decode_thumb(uint32_t first, uint32_t second, uint32_t address);

/* ARM and Thumb encode these alike. Each takes the bits in ARM's order. */
struct instruction decode_coprocessor(uint32_t word, uint32_t pc); /* And VFP. */
struct instruction decode_simd_transfer(uint32_t word);            /* vld1 to vst4. */
struct instruction decode_multiple(uint32_t word);                 /* ldm and stm. */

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
	return (struct instruction){ .clobbers = registers & ~BIT(ARM_PC) };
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

/* rd = rn + imm, where rn may be the pc. */
static inline struct instruction adding(uint32_t rd, uint32_t rn, uint32_t imm, uint32_t pc)
{
	return rn == ARM_PC ? with_immediate(OP_ADDRESS, rd, 0, pc + imm)
			    : with_immediate(OP_ADD, rd, rn, imm);
}

struct addressing {
	uint32_t rn, offset;
	bool add;       /* The offset is added, and not subtracted. */
	bool before;    /* It applies before the access. */
	bool writeback; /* It is also applied to rn. */
};

static inline struct instruction transfer(bool load, uint32_t list, uint32_t width,
					  struct addressing how, uint32_t pc)
{
	uint32_t offset = how.add ? how.offset : -how.offset;

	return (struct instruction){
		.operation = load ? OP_LOAD : OP_STORE,
		.rn = (uint8_t)how.rn,
		.list = list,
		.width = width,
		.imm = (how.before ? offset : 0) + (how.rn == ARM_PC ? pc & ~3u : 0),
		.writeback = how.writeback ? (int32_t)offset : 0,
	};
}

/* A load or store of less than a word. Such a value is no address, so it is not tracked. */
static inline struct instruction narrow_transfer(bool load, uint32_t rt, uint32_t width,
						 struct addressing how, uint32_t pc)
{
	struct instruction result = transfer(load, 0, width, how, pc);

	result.clobbers = load ? clobbering(BIT(rt)).clobbers : 0;
	return result;
}
