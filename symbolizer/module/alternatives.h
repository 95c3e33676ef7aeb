/* How code that may be any of several functions is named. */
#pragma once

#include "module/claimants.h"

/* "@FILE" for a static function that another claimant has the name of, and otherwise "". */
const char *alternatives_telling_file(const claimant_list *claimants,
				      const struct claimant *claimant, struct pool *pool);

/* The short name of the code that `symbol` starts, as "a [or b]" if it is folded. */
const char *alternatives_brief(struct module *module, const struct symbol *symbol,
			       struct pool *pool);

/* Writes the distinct `names` as "a [or b, c]", and a single one as it is. They must be from
 * `pool`, as the result is. */
const char *alternatives_join(string_list names, struct pool *pool);
