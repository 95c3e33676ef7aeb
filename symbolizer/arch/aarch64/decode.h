/* The decoder of A64 instructions.
 * The encodings are those of the Arm Architecture Reference Manual for A-profile, chapter C4. */
#pragma once

#include "analysis/instruction.h"
#include "arch/aarch64/registers.h"
#include "shared/instructions.h"

#define A64_NOP 0xd503201f

struct instruction a64_decode(uint32_t word, uint64_t address);

/* The group of loads and stores. It leaves `size` and `condition` to a64_decode(). */
struct instruction a64_decode_memory(uint32_t word, uint64_t address);

static inline uint32_t a64_field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & (BIT(width) - 1);
}

static inline int32_t a64_signed_field(uint32_t word, unsigned low, unsigned width)
{
	return (int32_t)sign_extend(word >> low, width);
}

/* The bit of the register in the field at `low`, or none if that is the zero register. */
static inline uint32_t a64_register_bit(uint32_t word, unsigned low)
{
	return BIT(a64_field(word, low, 5)) & ~BIT(AARCH64_SP);
}

/* An instruction whose registers are in their usual fields. */
static inline struct instruction a64_instruction(enum operation operation, uint32_t word,
						 uint64_t imm)
{
	return (struct instruction){ .operation = (uint8_t)operation,
				     .rd = (uint8_t)a64_field(word, 0, 5),
				     .rn = (uint8_t)a64_field(word, 5, 5),
				     .rm = (uint8_t)a64_field(word, 16, 5),
				     .imm = imm };
}

static inline struct instruction a64_clobbering(uint32_t registers)
{
	return (struct instruction){ .clobbers = registers };
}
