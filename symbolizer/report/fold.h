/* --fold-unnamed: takes the frames that have no name out of a view's stacks.
 *
 * The cost of an unnamed frame goes to its nearest named caller. Where there is none, the unnamed
 * frames at the stack's inner end stay, since nothing else could say where the cost is. A marker
 * such as [incomplete] is no function, so it takes no cost. */
#pragma once

#include "report/view.h"

/* Replaces the view's steps. No count changes. */
void fold_unnamed(struct view *view);
