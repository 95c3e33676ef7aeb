/* Makes the program's calls of mmap, mremap and munmap, and counts them under HEAP_PROFILE_MMAP. */
#pragma once

#include "heap/calls.h"

/* Finds the functions that the calls go on to. The loader may allocate meanwhile. Until then they
 * go straight to the kernel, since an allocator that is mapping memory must not be entered again.
 */
void mapping_hooks_find_functions(void);

/* Called by entry.S. `call->id` is an enum mapping_id, and `rest` holds the words that follow the
 * fourth argument. Returns the call's result. */
uintptr_t mapping_hooks_call(const struct call *call, uintptr_t fourth, const uintptr_t rest[4]);
