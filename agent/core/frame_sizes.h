/* The sizes of large stack frames, as the code's prologues give them.
 *
 * The service thread reads the code, since a handler could fault on a library that is being
 * unloaded. Handlers read the table with no lock. A size is a guess that only chooses which parts
 * of a stack are scanned, so a wrong or torn one can cost callers, but cannot add a false one. */
#pragma once

#include "core/modules.h"

/* Smaller frames are not listed. */
#define FRAME_SIZES_LEAST 1024u

/* The size of the last large frame that is set up shortly before `address`, or 0. Sets `*is_new`
 * if that code has not been read yet. Signal-safe. */
uint32_t frame_sizes_find(struct module_table *table, uintptr_t address, bool *is_new);

/* Reads the code before `address`, if it is new and the allowance permits. For the service
 * thread. */
void frame_sizes_learn(uintptr_t address);

/* Adds one sample's share to that allowance. */
void frame_sizes_allow(void);
