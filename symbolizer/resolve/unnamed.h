/* The advice for a profile in which much of the cost has no name. */
#pragma once

#include "resolve/binder.h"

/* Adds at most one line to the binder's notices. It leaves out the modules whose files are missing,
 * which have notices of their own. `type` is the value to go by. */
void unnamed_advise(const struct binder *binder, size_t type, bool is_folded);

/* What to do for a module that was found without its debug data, as a clause. */
const char *unnamed_remedy(const struct bound_module *bound);
