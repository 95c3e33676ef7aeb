/* Heap dumps in the order in which they were taken. */
#pragma once

#include "profile/profile.h"

typedef VECTOR(const struct recording *) dump_list;

/* All but the base's, with those of one run together. The caller frees the list. */
dump_list series_order(const struct profile *profile);

/* How many, from `first` on, are of one run. */
size_t series_run_length(dump_list dumps, size_t first);
