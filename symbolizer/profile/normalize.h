/* --normalize: scales the new profile to the total of the base, as Go pprof does. */
#pragma once

#include "profile/profile.h"

/*
 * Makes `scaled` a copy of the finished `profile`, in which each value has the same total on both
 * sides. It has its own samples and tallies, and borrows all the rest, so it must not be changed.
 */
void normalize_init(struct profile *scaled, const struct profile *profile);
void normalize_deinit(struct profile *scaled);
