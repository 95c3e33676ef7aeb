/* Follows the code, instruction by instruction, for the current attempt of a speculation. It keeps
 * track of the frame, and reports as a contradiction whatever no working function would do. */
#pragma once

#include "analysis/speculation.h"

/* Follows `path` until it ends or reaches known code, and queues the branches on the way. `path` is
 * read only at the outset. */
void explore_path(struct speculation *speculation, const struct code_path *path);

/* Takes a jump table's entry to `target`, which has its mode bit, and may be in another function.
 */
void explore_case(struct speculation *speculation, uint64_t target,
		  const struct abstract_state *state);
