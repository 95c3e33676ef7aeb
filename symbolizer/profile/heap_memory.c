#include "profile/heap_memory.h"

#include <string.h>

bool labels_are_of_mmap(const struct profile *profile, uint32_t labels)
{
	const char *source = profile_label_text(profile, labels, LABEL_SOURCE);

	return source && strcmp(source, LABEL_SOURCE_MMAP) == 0;
}

static bool counts(const struct recording *recording)
{
	return !recording->is_base && !recording->is_superseded && !recording->heap.is_leak_check;
}

struct heap_memory heap_memory_of(const struct profile *profile)
{
	struct heap_memory sums = { .counts_mmap = true, .has_peak_rows = true };
	bool has_resident = true;

	EACH (recording, profile->recordings) {
		const struct heap_facts *heap = &recording->heap;

		if (!counts(recording))
			continue;
		sums.dumps++;
		sums.peak += (int64_t)heap->peak_bytes;
		sums.peak_time_us = heap->peak_time_us;
		sums.resident += (int64_t)heap->resident;
		sums.anonymous += (int64_t)MIN(heap->anonymous, heap->resident);
		sums.own += (int64_t)MIN(heap->own_resident, heap->anonymous);
		sums.highest_resident += (int64_t)heap->highest_resident;
		sums.counts_mmap &= heap->counts_mmap;
		sums.has_peak_rows &= heap->has_peak_rows;
		sums.is_sampled |= heap->sample_interval != 0;
		has_resident &= heap->resident != 0;
	}
	if (!has_resident)
		sums.resident = sums.anonymous = sums.own = sums.highest_resident = 0;
	EACH (sample, profile->samples)
		if (counts(&profile->recordings.at[sample->recording]))
			*(labels_are_of_mmap(profile, sample->labels) ? &sums.mapped
								      : &sums.allocated) +=
				sample->values[HEAP_INUSE_SPACE];
	return sums;
}

uint32_t heap_root_at_mmap(struct profile *profile, uint32_t stack)
{
	VECTOR(uint32_t) locations = { 0 };

	for (; stack != NO_STACK; stack = profile->stacks.at[stack].caller)
		*PUSH(locations) = profile->stacks.at[stack].location;
	stack = profile_stack(profile, stack, profile_marker(profile, PC_MMAP));
	while (locations.count)
		stack = profile_stack(profile, stack, locations.at[--locations.count]);
	RELEASE(locations);
	return stack;
}
