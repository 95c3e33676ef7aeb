/* The functions in a module's code: where each starts, and where it can go on to without a call.
 * ARM code is analysed as it is asked about. Addresses are link-time ones. */
#pragma once

#include "module/module.h"
#include "unwind/arm/chart.h"

/* Whether an ARM address is Thumb code. */
enum mode {
	MODE_ARM,
	MODE_THUMB,
	MODE_UNKNOWN,
};

/* Set `module` and zero the rest. */
struct code {
	struct module *module;
	struct arm_chart *whole;
	bool surveyed, met;
	struct map by_start; /* From a function's start to its place in `charts`, plus one. */
	VECTOR(struct arm_chart *) charts;
	struct map reached;
};

void code_deinit(struct code *code);

/* The ARM instruction that `vaddr` is a part of, or null. Stores its function, if it is found. */
const struct arm_point *code_point(struct code *code, uint64_t vaddr, enum mode mode,
				   const struct arm_function **function);

/* Where the function that holds `vaddr` starts, or 0 if that is not known. */
uint64_t code_function_start(struct code *code, uint64_t vaddr, enum mode mode);

#define CODE_ELSEWHERE 0

/* Whether a call of `target` can end up in the function that starts at `callee`, or with
 * CODE_ELSEWHERE in another module: at once, or through tail calls. True if it cannot be told.
 * On ARM, bit 0 of `target` is set for Thumb. */
bool code_reaches(struct code *code, uint64_t target, uint64_t callee);
