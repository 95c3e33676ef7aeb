/* --strict: whether every file that the stacks pass through is the one that ran. */
#pragma once

#include "resolve/binder.h"

/* `stacks` is indexed by the profile's stacks, and marks those that count. Their callers get marked
 * too. Each fault becomes a notice. */
bool strict_check(const struct binder *binder, bool *stacks);
