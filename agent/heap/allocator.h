/* The allocator that the program would use without the agent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "heap/calls.h"

#pragma GCC visibility push(hidden)

/* By enum call_id. An operator's is null if no C++ library is in the global scope. */
extern call_function *allocator_functions[CALLS];

/* Null if the allocator has none. */
extern size_t (*allocator_usable_size)(void *);

#pragma GCC visibility pop

/* Fills in the C functions. The loader may allocate meanwhile. */
void allocator_find_functions(void);

/* Whether the allocator is part of the program, with the names that heapprofiler.objcopy gives. */
bool allocator_is_in_program(void);

/* What the loader would bind a library's call of `name` to, or null. */
void *allocator_global(const char *name);

/* The function of that name which stands behind ours, or null if there is no loader to ask. */
void *allocator_next(const char *name);
mapping_function *allocator_next_mapper(enum mapping_id id);

/* The loader's dlopen. For the shared library, which stands in front of it. */
call_function *allocator_dlopen(void);

/* Both may allocate. The first says whether another heap profiler stands behind this one. */
bool allocator_has_profiler(void);
void allocator_find_operators(void);

/* Whether the program's calls of operator new go straight to the allocator, past the agent. */
bool allocator_gets_operators_directly(void);

/* The operator that the code at `caller` has in its own scope, or null. */
call_function *allocator_local_operator(enum call_id id, uintptr_t caller);
