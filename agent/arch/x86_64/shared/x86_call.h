/* Recognises the x86 call that a return address follows. Freestanding. */
#pragma once

#include "shared/instructions.h"

/* `code` holds the CALL_WINDOW bytes before `return_address`. Stores a direct call's `*target`.
 * x86 code cannot be read backward with certainty, so other bytes can pass for a call. */
enum call_kind x86_call_before(const uint8_t *code, uint64_t return_address, uint64_t *target);

/*
 * The length of the shortest call that `code` can end with, or 0 if it ends with none. The real
 * call may be longer, but it includes these bytes.
 */
uint8_t x86_call_size(const uint8_t *code);
