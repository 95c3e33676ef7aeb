/* What is wrong with the data behind a view, where it is enough to mislead. See caveats.h. */
#pragma once

#include "report/view.h"

/* Adds a sentence for each flaw of the profile, and then for each of its base. */
void flaws_find(const struct view *view, struct pool *pool, string_list *sentences);
