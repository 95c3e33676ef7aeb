/* Serves one of the program's calls that returns a block, from the allocator or from guard pages.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "heap/calls.h"

struct request {
	enum call_id id;
	uintptr_t arguments[3];
	size_t size;
	uintptr_t old; /* The block that it resizes, or 0. */
};

static inline struct request request_of(const struct call *call)
{
	return (struct request){ .id = (enum call_id)call->id,
				 .arguments = { call->arguments[0], call->arguments[1],
						call->arguments[2] },
				 .size = 0,
				 .old = 0 };
}

/* Fills in `size` and `old`. False if the size overflows. */
bool request_measure(struct request *request);

/* Both return the block, or 0, and store what the function itself returns as the call's result. The
 * first always goes to the allocator, and can also pass on a call that frees. The second needs the
 * guard to be open, and goes to the allocator if the block is not to be guarded. */
uintptr_t request_pass_on(const struct request *request, struct call *call);
uintptr_t request_pass_to_guard(const struct request *request, struct call *call);
