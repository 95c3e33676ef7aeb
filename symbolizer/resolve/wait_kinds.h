/* Decides what each wait was for. docs/waits.md lists the evidence, in the order of its weight. */
#pragma once

#include "profile/profile.h"

/* Sets the kind and the call of each site and wait, and ends each of their samples' stacks in a
 * leaf such as [lock]. The profile's locations must have their names. */
void wait_kinds_decide(struct profile *profile);
