/* Finds the caller of a function that keeps its return address in the link register, when that
 * register is not known. /proc gives no more of a blocked thread. For this directory alone. */
#pragma once

#include "unwind/walk.h"

/* Leaves the plan as it is unless exactly one call of that function gives a whole stack. It
 * overwrites the unwinder's frames. */
void lost_link_settle(const struct walk_task *task, struct walk_plan *plan,
		      struct address_info *leaf);
