/* Finds the function that a call or a jump leads to: by its address, through the PLT, or by what
 * DWARF says of an indirect one. For this directory alone. */
#pragma once

#include "unwind/address_info.h"

enum place_kind {
	PLACE_NOT_KNOWN,
	PLACE_OF_CALLEE,
	PLACE_OF_FUNCTION,
	PLACE_OF_IMPORT, /* Only the function's name is known. Its PLT stub stands in for it. */
};

struct place {
	enum place_kind kind;
	/* The rest is set for a function or an import. */
	const struct region *region;
	uint64_t start; /* Where that starts. */
	uint64_t entry; /* Where it is entered, with the Thumb bit. */
};

/* The frame that a call is known to have led to. */
struct destination {
	const struct address_space *space;
	struct address_info *callee; /* Null stands for any import. */
};

/* `region` has the call or jump, and must have a binary. Only the code of that module and of the
 * callee's is followed. */
struct place place_of_target(const struct region *region, struct code_exit jump,
			     struct destination to);
