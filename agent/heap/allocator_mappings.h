/* The pages that a shared-library allocator has mapped for itself. Its records and caches there are
 * full of addresses of blocks, so the leak check must not use those pages as roots. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on, the allocator's calls of mmap and munmap are noted on their way. It does nothing
 * unless it can see all of them. Under the lock, and as early as possible. */
void allocator_mappings_watch(void);

bool allocator_mappings_are_watched(void);
bool allocator_mappings_hold(uintptr_t address);
