/* Tells the user how far a profile can be trusted, why, and what would improve it.
 * docs/troubleshooting.md explains each message. */
#pragma once

#include "resolve/resolver.h"

/* Adds its lines to the resolver's notices, and leaves those and each module's status in the
 * profile. Call once the profile is finished. */
void advice_give(struct resolver *resolver, bool verbose);

/* What the user can do about a module that is not verified. Null if it is. */
const char *advice_next_step(const struct binding *binding);
