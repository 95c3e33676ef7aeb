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

struct request request_of(const struct call *call);

/* Fills in `size` and `old`. False if the size overflows. */
bool request_measure(struct request *request);

/* Both return the block, or 0, and store what the function itself returns as the call's result. The
 * first always goes to the allocator, and can also pass on a call that frees. */
uintptr_t request_pass_on(const struct request *request, struct call *call);
uintptr_t request_serve(const struct request *request, struct call *call);
