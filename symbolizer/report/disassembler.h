/* One function's instructions as text, through Capstone. */
#pragma once

#include "unwind/code.h"

struct disassembled {
	uint64_t vaddr;
	unsigned size;
	const char *text;
};

typedef VECTOR(struct disassembled) disassembly;

/* The function that holds `vaddr`. False if its extent is not known. */
bool disassembler_find_function(struct code *code, uint64_t vaddr, struct span *span);

/* Adds the instructions and the data in `span` to `out`. `thumb` is the mode to assume if neither
 * symbols nor analysis give one. The texts live in `pool`. */
bool disassemble(struct code *code, struct span span, bool thumb, struct pool *pool,
		 disassembly *out, struct error *err);
