/* Gets out of a vdso whose code is missing, as it is from a perf.data. For this directory alone.
 *
 * Only libc's functions for the clock call the vdso through a pointer, and its frames are small. So
 * the caller is a return address in one of those, in the link register or close above sp. */
#pragma once

#include "unwind/walk.h"

/* Gives the plan a first rule, if that leads to a whole stack and no other does. */
void unseen_vdso_settle(const struct walk_task *task, struct walk_plan *plan);
