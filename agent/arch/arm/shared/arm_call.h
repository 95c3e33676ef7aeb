/* Recognises the ARM or Thumb call that a return address follows. Freestanding. */
#pragma once

#include "shared/instructions.h"

/* `code` holds the CALL_WINDOW little-endian bytes before `return_address`. Bit 0 of that
 * address, and of a direct call's `*target`, is set for Thumb. */
enum call_kind arm_call_before(const uint8_t *code, uint32_t return_address, uint32_t *target);

/* The offset of Thumb's 32-bit B, BL or BLX with these two halfwords, from its address plus 4. */
uint32_t thumb_branch_offset(uint32_t first, uint32_t second);

/* The offset of ARM's B, BL or BLX, from its address plus 8. */
uint32_t arm_branch_offset(uint32_t instruction);
