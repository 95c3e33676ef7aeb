/* The question that an unwind_method answers, and the methods that serve every processor. */
#pragma once

#include "unwind/code.h"

#define FLAGS_UNKNOWN 16

struct query {
	uint64_t vaddr; /* Inside the interrupted instruction, or inside the call. */
	enum mode mode;
	bool interrupted;
	uint8_t flags; /* N, Z, C and V, or FLAGS_UNKNOWN. */
};

unwind_method method_cfi;

/* Whether the query is for a PLT stub, which only an interrupted pc can be in. */
bool is_in_plt_stub(struct code *code, const struct query *query);
