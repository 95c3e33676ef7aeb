/* A plain copy of the inner part of a stack, as perf records it. */
#pragma once

#include "base/memory.h"
#include "unwind/memory.h"

struct dense_memory {
	struct stack_memory memory;
	uint64_t start;
	struct bytes copy; /* Borrowed, and little-endian. */
	uint8_t word_size;
	uint64_t mask; /* Applied to each word, to remove pointer authentication codes. */
};

struct dense_memory dense_memory_of(uint64_t start, struct bytes copy, uint8_t word_size,
				    uint64_t mask);
