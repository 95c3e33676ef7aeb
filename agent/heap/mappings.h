/* The program's own anonymous mappings, each counted under the site that made it. Under the lock.
 *
 * The kernel is called without the lock, so by the time that an unmapped range is removed, another
 * thread may have mapped it again. Each mapping therefore has a serial number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "heap/calls.h"

/* The number of the latest mapping. It may be read without the lock. */
uint32_t mappings_serial(void);

/* The range must hold no counted mapping. */
void mappings_add(const struct call *call, uintptr_t start, size_t size);

/* Takes the range's pages out of the mappings whose numbers are up to `serial`. */
void mappings_remove(uintptr_t start, size_t size, uint32_t serial);

bool mappings_hold(uintptr_t address);

/* Forgets them all, and leaves their sites' figures alone. */
void mappings_clear(void);
