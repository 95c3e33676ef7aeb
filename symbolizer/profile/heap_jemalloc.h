/* The rows of jemalloc's dumps: a stack, its figures for all threads, and then those of each. */
#pragma once

#include "profile/heap_row.h"

/* Makes one row for each thread of a stack. Together they equal jeprof's figures for the stack. */
void heap_jemalloc_rows(struct bytes text, struct heap_sampling sampling, struct heap_sink *sink);
