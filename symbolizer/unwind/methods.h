/* The ways of finding a frame's rule. All have the same signature. */
#pragma once

#include "unwind/code.h"

enum method {
	METHOD_CFI,
	METHOD_EXIDX,
	METHOD_ANALYSIS,
	METHOD_KNOWN_CODE,
	METHODS,
};

#define FLAGS_UNKNOWN 16

struct query {
	uint64_t vaddr; /* Inside the interrupted instruction, or inside the call. */
	enum mode mode;
	bool interrupted;
	uint8_t flags; /* N, Z, C and V, or FLAGS_UNKNOWN. */
};

enum finding {
	FINDING_NONE,
	FINDING_RULE,
	FINDING_OUTERMOST, /* This is where the thread began. */
};

typedef enum finding unwind_method(struct code *code, const struct query *query,
				   struct frame_rule *rule);

unwind_method method_cfi, method_exidx, method_analysis;

/* PLT stubs, which no table describes. */
unwind_method method_stub;

/* The rule of code that has not touched the stack or the link register. */
struct frame_rule rule_of_leaf(unsigned machine);
