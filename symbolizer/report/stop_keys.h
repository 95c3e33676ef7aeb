/* Decides which crashes are the same. docs/backtraces.md gives the rules. */
#pragma once

#include "report/stops.h"

/* Crashes that are the same get the same pointer, if they get it from the same pool. */
const void *stop_key(const struct profile *profile, const struct stop *stop, struct pool *pool);
