/* Stores in the model what was learnt while resolving it, for the reports to show. */
#pragma once

#include "resolve/health.h"

/* Fills in the modules' statuses, the mappings' gaps, the processes' roots and the share of whole
 * stacks. Call it once, after the last mapping has been bound. `has_stacks` is false for a list of
 * lone addresses. */
void summary_fill(const struct binder *binder, const struct health *health, bool has_stacks);

/* The same for the share of whole stacks among the waits, which --json has beside any other. */
void summary_fill_waits(struct profile *profile, const struct health *wait_health);

/* Copies the notices to the profile's remarks. */
void summary_keep_notices(struct profile *profile, const struct notices *notices);

/* What the user can do about a module that is not verified. Null if it is. */
const char *summary_next_step(const struct bound_module *bound);
