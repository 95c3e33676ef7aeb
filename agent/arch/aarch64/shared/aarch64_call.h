/* Recognises the aarch64 call that a return address follows. Freestanding. */
#pragma once

#include "shared/instructions.h"

/* `code` holds the CALL_WINDOW bytes before `return_address`. Stores a direct call's `*target`. */
static inline enum call_kind aarch64_call_before(const uint8_t *code, uint64_t return_address,
						 uint64_t *target)
{
	const uint32_t instruction = little32(code + CALL_WINDOW - 4);

	if (return_address % 4)
		return CALL_NONE;
	if (instruction >> 26 == 0x25) { /* bl */
		*target = return_address - 4 + (uint64_t)(int32_t)sign_extend(instruction << 2, 28);
		return CALL_DIRECT;
	}
	/* blr, with or without authentication */
	return (instruction & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE;
}
