/* Finds a function's references on a processor that builds an address in several instructions. */
#pragma once

#include "analysis/instruction_set.h"
#include "references/references.h"
#include "unwind/code.h"

/* Does the work of list_references in struct arch. `arguments` has a bit for each register that can
 * hold an argument of a call. Register 0 must hold a function's result. */
void references_follow(struct code *code, const struct instruction_set *isa, uint32_t arguments,
		       uint64_t start, struct references *found);
