/* Shows a report's file in another program. */
#pragma once

#include "base/error.h"

/* `viewer` is the program, or "" for the user's browser. `scale` is for gv, and may be 0. The
 * message of a failure gives its cause, and says where the report is. */
bool viewer_run(const char *viewer, const char *path, double scale, struct error *err);
