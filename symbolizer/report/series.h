/* Heap dumps in the order in which they were taken. */
#pragma once

#include "profile/profile.h"

typedef VECTOR(const struct recording *) dump_list;

/* Returns all dumps but the base's, grouped by run. The caller frees the list. */
dump_list series_order(const struct profile *profile);

/* How many dumps, from `first` on, belong to one run. */
size_t series_run_length(dump_list dumps, size_t first);
