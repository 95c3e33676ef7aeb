/* The one way in which the unwinder reads a thread's stack. A sparse snapshot, a dense copy of the
 * stack or a core file can stand behind it: each embeds this struct as its first member. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stack_memory {
	/* Reads a word of the target's size. Returns false if that word was not recorded. */
	bool (*read_word)(struct stack_memory *memory, uint64_t address, uint64_t *value);
	/* Every word above this address reads as it did for the previous stack, so outer frames may
	 * be reused. UINT64_MAX makes no such promise. */
	uint64_t unchanged_above;
	/* A missing word below this address was left out for being no address. It may be 0. */
	uint64_t last_address;
};
