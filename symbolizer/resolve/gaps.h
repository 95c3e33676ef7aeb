/* Says why some of a mapping's code may have no name or no source lines, and what would help. */
#pragma once

#include "resolve/binder.h"

/* Fills in each mapping's `gaps`, but for what generated_init() has. Call it after naming. */
void gaps_explain(const struct binder *binder);
