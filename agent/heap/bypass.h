/* Notices libraries whose calls to the allocator do not come to the agent. The blocks that they
 * free stay in the books, and those that they allocate never enter them. */
#pragma once

#include <stdbool.h>

#include "heap/calls.h"

/* Returns the function that the call goes on to. */
call_function *bypass_note_dlopen(uintptr_t flags);

/* Finds such a library by its bindings, for a linked agent, which does not see dlopen. It takes the
 * loader's lock, so the guard must not be held. */
void bypass_search(void);

/* Whether either has met one. */
bool bypass_has_deep_binding(void);
