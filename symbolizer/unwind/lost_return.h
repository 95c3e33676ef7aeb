/* Finds the caller of a function whose return address is lost for a known reason, by trying each
 * call of it. For this directory alone. */
#pragma once

#include "unwind/walk.h"

/* For a thread that has all of its stack, and whose last walk was by `plan` and gave `ending`.
 * Leaves the plan as it is unless exactly one call gives a whole stack. It overwrites the
 * unwinder's frames. */
void lost_return_settle(const struct walk_task *task, struct walk_plan *plan, enum ending ending);
