#include "profile/heap_sampling.h"

#include <math.h>

#define LARGEST_VALUE 0x1p62

static void unsample(struct heap_sampling sampling, int64_t *objects, int64_t *bytes)
{
	if (!sampling.version || *objects <= 0 || *bytes <= 0)
		return;

	double ratio = (double)*bytes / (double)*objects / (double)sampling.interval;
	double chance = sampling.version == 2 ? -expm1(-ratio) : MIN(ratio, 1);

	*objects = (int64_t)fmin((double)*objects / chance, LARGEST_VALUE);
	*bytes = (int64_t)fmin((double)*bytes / chance, LARGEST_VALUE);
}

void heap_unsample(struct heap_sampling sampling, int64_t values[MAX_VALUES])
{
	unsample(sampling, &values[HEAP_INUSE_OBJECTS], &values[HEAP_INUSE_SPACE]);
	unsample(sampling, &values[HEAP_ALLOC_OBJECTS], &values[HEAP_ALLOC_SPACE]);
}
