/* The process's private, writable mappings. They bound the reading of a stack whose end is not
 * known, since what follows it may be a device. They also show that a large stack is one piece. */
#pragma once

#include <stdint.h>

/* The end of the mapping that held `address` at the last refresh, or 0. Signal-safe. */
uintptr_t regions_end(uintptr_t address);

/* Reads the list, unless it is long and was read lately. For the service thread. */
void regions_refresh(void);

/* Calls regions_refresh for a new thread, whose first sample may already be deep in its stack, but
 * only if that stays cheap. */
void regions_anticipate(void);

/* Calls regions_refresh if the list has ever been read. */
void regions_keep_fresh(void);
