/* Recognises the ARM or Thumb call that a return address follows. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_INDIRECT,
};

#define ARM_CALL_WINDOW 8

/* `code` holds the ARM_CALL_WINDOW little-endian bytes before `return_address`. Bit 0 of that
 * address, and of a direct call's `*target`, is set for Thumb. */
enum call_kind arm_call_before(const uint8_t *code, uint32_t return_address, uint32_t *target);

/* How far Thumb's 32-bit B, BL or BLX with these two halfwords goes, from its address plus 4. */
uint32_t thumb_branch_offset(uint32_t first, uint32_t second);

/* How far ARM's B, BL or BLX goes, from its address plus 8. */
uint32_t arm_branch_offset(uint32_t instruction);

static inline uint32_t sign_extend(uint32_t value, unsigned bits)
{
	uint32_t sign = 1u << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static inline uint32_t little16(const uint8_t *bytes)
{
	return bytes[0] | (uint32_t)bytes[1] << 8;
}

static inline uint32_t little32(const uint8_t *bytes)
{
	return little16(bytes) | little16(bytes + 2) << 16;
}
