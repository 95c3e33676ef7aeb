/* Tells with one load that a word is not an address of code, as most of a stack's words are not. */
#pragma once

#include "recorder/processes.h"

/* An entry covers 256 KiB of addresses, and the index wraps at 4 GiB. */
#define CODE_INDEX_SHIFT 18
#define CODE_INDEX_SIZE (1u << (32 - CODE_INDEX_SHIFT))
/* An entry is 0 if there is no code. Else it is this, or for a 32-bit process one more than the
 * place of the first mapping that it covers. */
#define CODE_INDEX_ANY 255

/* Only the indexes of the last few processes are kept. The result lasts until the next call. The
 * caller may change entries if it restores them. */
uint8_t *code_index_of(struct process *process);
