/* Finds the caller of a pc that is in no code. For this directory alone. */
#pragma once

#include "unwind/walk.h"

/* For an interrupted frame, in a thread whose process has no code that we do not know of. Moves to
 * the caller and returns ENDING_WHOLE, or else says why it cannot. */
enum ending wild_pc_leave(struct walk *walk);

/* For the `link` of struct unwound_stack. */
struct unwound_frame wild_pc_link(const struct walk_task *task);

/* Once the walk has ended, takes back the frames beyond such a pc unless they have proved right.
 * Returns the stack's ending. */
enum ending wild_pc_settle(struct walk *walk, enum ending ending);
