/* Finds files by their build ids, whatever they are called. A library that was loaded from a memfd
 * or a temporary file has no name to go by. */
#pragma once

#include "sysroot/identity.h"
#include "sysroot/search.h"

/* Adds the host's paths of the files below the roots that have the module's build id. The first
 * search of a root opens its files. */
void contents_find(struct search *search, const struct evidence *evidence, string_list *out);
