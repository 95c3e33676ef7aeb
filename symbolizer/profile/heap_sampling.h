/* Estimates the whole heap from a sample of its allocations, as pprof does. */
#pragma once

#include "profile/profile.h"

/* How the header says that its rows were sampled. */
struct heap_sampling {
	unsigned version; /* 0 if they were not. */
	uint64_t interval;
};

void heap_unsample(struct heap_sampling sampling, int64_t values[MAX_VALUES]);
