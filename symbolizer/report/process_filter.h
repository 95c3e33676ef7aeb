/* Decides which processes --process chooses. */
#pragma once

#include "profile/profile.h"

/* Sets `chosen`, by process, where `text` matches in the name or matches the whole pid. A list of
 * numbers, such as 12 or 12,34, is not looked for inside names. A null `text` chooses all. */
bool process_filter_apply(const struct profile *profile, const char *text, bool *chosen,
			  struct error *err);
