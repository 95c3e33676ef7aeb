/* Finds the ifuncs that can select a function. libc's memcpy and strlen are such ifuncs, and the
 * functions that do their work have no symbols in a stripped file. */
#pragma once

#include "unwind/code.h"

struct ifunc_target {
	uint64_t vaddr;
	const char *name; /* The ifunc's, which lasts as long as the module. */
};

typedef VECTOR(struct ifunc_target) ifunc_target_list;

/* Adds each address that an ifunc's resolver computes, in order. The module must have a binary, of
 * a processor that has list_references. */
void ifuncs_list_targets(struct code *code, ifunc_target_list *targets);
