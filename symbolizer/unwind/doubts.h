/* Settles what a sample leaves open about its thread. For this directory alone.
 *
 * A sample from perf events has no status register, and may have been taken in the kernel, with the
 * registers that the thread had on its way in. The code answers most of the questions. For the
 * rest, the stack is walked once for each possible answer. If that does not decide, the plan is cut
 * to the frames on which all answers agree. Trial walks overwrite the unwinder's frames. */
#pragma once

#include "unwind/walk.h"

/* Settles the instruction set, the flags, and whether the pc is where the thread really is. */
void doubts_settle(const struct walk_task *task, struct walk_plan *plan);

/* For a stack that could not be finished without the length of an SVE vector. */
void doubts_settle_vector_length(const struct walk_task *task, struct walk_plan *plan);
