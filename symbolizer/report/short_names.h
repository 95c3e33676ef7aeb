/* Shorter forms of a row's label, for pictures that have no room for all of it. */
#pragma once

#include "report/tree.h"

/*
 * Returns the forms, longest first, without the label itself. They lose the outer namespaces, then
 * any marks and parameters, and last the class. Their text is as from text_visible(), except that a
 * tab marks where a form may be cut, to keep what follows it. The last form has no tab. The caller
 * frees the list, and its strings are in `pool`.
 */
string_list short_names_of(struct pool *pool, const struct tree *tree, const struct row *row);

/* Prints them as the member "shorter" with a comma after it, or nothing if there are none. */
void short_names_print_json(FILE *out, const struct tree *tree, const struct row *row);
