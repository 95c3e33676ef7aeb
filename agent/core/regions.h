/* The process's private, writable mappings. They bound the reading of a stack whose end is not
 * known, since what follows it may be a device. Most programs never need the list. */
#pragma once

#include <stdint.h>

/* The end of the mapping that held `address` at the last refresh, or 0. Signal-safe. */
uintptr_t regions_end(uintptr_t address);

/* Reads the list, unless it is long and was read lately. For the service thread. */
void regions_refresh(void);

/* Calls regions_refresh if the list has ever been read. */
void regions_keep_fresh(void);
