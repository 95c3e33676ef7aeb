/* Reads the call site DIEs of DWARF 5, and those of its GNU forerunner. For this directory alone.
 */
#pragma once

#include "dwarf/answer.h"
#include "dwarf/describe.h"

struct calling_function {
	struct scopes *scopes;
	struct file_numbering files;
	const struct scope *scope;
};

/* Answers with the function `placed`, at the start of its range. If `vaddr` is that start, goes on
 * to answer with each call, whose one frame is the callee.
 *
 * The callees are those of `named`. That is the same function, or one with the same code whose
 * addresses the linker has wiped. */
void calls_list(struct calling_function placed, struct calling_function named, uint64_t vaddr,
		struct answer_sink sink);
