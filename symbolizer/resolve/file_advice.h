/* Tells the user which of the board's files are missing, mismatched or unproven, and what to do. */
#pragma once

#include "resolve/health.h"

/* A recording from outside can have hundreds of files, so only the costliest are named, unless
 * `verbose` is set. */
/* It leaves out the modules that the stacks of `told` reach. That may be null. */
void file_advice_give(const struct binder *binder, const struct health *health,
		      const struct health *told, bool verbose);

/* Whether this module stands in for a PROGRAM that is not the one that ran in any profile. */
bool file_advice_replaces_program(const struct binder *binder, const struct bound_module *bound);
