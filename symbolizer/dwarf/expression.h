/* Reduces the DWARF expressions of call frame information (DWARF 5, section 2.5) to a register
 * plus an offset, or to the word there plus another. That covers PLTs, signal frames, realigned
 * stacks and SVE. It takes no branches, and at most 8 values on the stack. */
#pragma once

#include "base/cursor.h"

struct reduced {
	bool has_register, is_loaded;
	bool counts_vectors; /* The offsets are in the terms of stretch.h. */
	uint32_t number;     /* Of the register. */
	uint64_t slot;       /* What is added before the load. */
	uint64_t offset;
};

/* Register `pc_register` holds `vaddr`, of which only the low 12 bits are the same at run time.
 * False unless the result depends on another register. */
bool expression_reduce(struct cursor in, uint32_t pc_register, uint64_t vaddr,
		       struct reduced *result);
