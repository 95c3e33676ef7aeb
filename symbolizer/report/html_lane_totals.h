/* Adds up a lane's time by state, with that of the waits which the board has only summed. */
#pragma once

#include "report/html_lanes.h"

/* Sets all its figures, and those of its stretches. With `is_focused`, the filters keep no time
 * whose stack is unknown. */
void lane_add_up(struct lane *lane, bool is_focused);
