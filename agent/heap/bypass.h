/* Notices libraries whose calls to the allocator do not come to the agent. The blocks that they
 * free stay in the tables, and those that they allocate are never recorded. */
#pragma once

#include <stdbool.h>

#include "heap/calls.h"

/* Returns the function that the call goes on to. */
call_function *bypass_note_dlopen(uintptr_t flags);

/* Looks for such a library by its bindings, since a linked agent does not see dlopen. It takes the
 * loader's lock, so the heap lock must not be held. */
void bypass_search(void);

/* Whether either of those functions has found such a library. */
bool bypass_has_deep_binding(void);
