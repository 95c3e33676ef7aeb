/* The functions in a module's code: where each starts, and where it can go on to without a call.
 * Code is analysed as it is asked about. Addresses are link-time ones. */
#pragma once

#include "module/module.h"

struct code {
	struct module *module;
	/* The rest is private. */
	void *analysis; /* The processor's own. */
	bool met;
	struct map reached;
};

/* `module` must outlive it. */
static inline struct code code_of(struct module *module)
{
	return (struct code){ .module = module };
}

void code_deinit(struct code *code);

/* False unless analysis finds an instruction that `vaddr` is a part of. */
bool code_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);

/* Where the function that holds `vaddr` starts, or 0 if that is not known. */
uint64_t code_function_start(struct code *code, uint64_t vaddr, enum mode mode);

#define CODE_ELSEWHERE 0

/* Whether a call of `target` can end up in the function that starts at `callee`, or with
 * CODE_ELSEWHERE in another module: at once, or through tail calls. True if it cannot be told.
 * `target` has its Thumb bit. */
bool code_reaches(struct code *code, uint64_t target, uint64_t callee);
