#include "profile/finish.h"

#include <string.h>

#include "profile/processes.h"
#include "profile/runs.h"

struct remainder {
	uint64_t order;
	struct sample *sample;
	int64_t microseconds;
};

/* Returns a hash of each stack that depends only on its frames. The caller frees the array. */
static uint64_t *hash_stacks(const struct profile *profile)
{
	uint64_t *hashes = allocate(profile->stacks.count, sizeof(*hashes));

	EACH (stack, profile->stacks) {
		const struct location *location = &profile->locations.at[stack->location];
		const char *path = location->mapping == NO_MAPPING
					   ? ""
					   : profile->mappings.at[location->mapping].path;
		uint64_t parts[] = { stack->caller == NO_STACK ? 0 : hashes[stack->caller],
				     location->vaddr, hash_bytes(path, strlen(path)) };

		hashes[stack - profile->stacks.at] = hash_bytes(parts, sizeof(parts));
	}
	return hashes;
}

/*
 * If recordings have different periods, a sample's time can be a fraction of a period. Carrying the
 * remainders over keeps the total right, and each stack within one period.
 */
static void count_periods(struct profile *profile, bool base)
{
	VECTOR(struct remainder) remainders = { 0 };
	int64_t period = (int64_t)profile->period_us, carried = period / 2;
	uint64_t *hashes = NULL;

	EACH (sample, profile->samples) {
		int64_t time = sample->values[TIME_MICROSECONDS];
		int64_t over = (time % period + period) % period;

		if (profile->recordings.at[sample->recording].is_base != base)
			continue;
		sample->values[TIME_PERIODS] = (time - over) / period;
		if (!over)
			continue;
		hashes = hashes ? hashes : hash_stacks(profile);
		*PUSH(remainders) = (struct remainder){ hashes[sample->stack], sample, over };
	}
	SORT(remainders, compare_first_u64);
	EACH (remainder, remainders) {
		carried += remainder->microseconds;
		remainder->sample->values[TIME_PERIODS] += carried / period;
		carried %= period;
	}
	free(hashes);
	RELEASE(remainders);
}

/* Dumps are cumulative, so adding up those of one run would count the same blocks again. */
static void supersede_dumps(struct profile *profile)
{
	struct map latest = { 0 };

	EACH (recording, profile->recordings) {
		if (!recording->heap.run)
			continue;

		union map_value *slot =
			map_slot(&latest, (uintptr_t)recording->heap.run, recording->is_base);
		struct recording *other = slot->pointer;

		if (other && other->heap.number >= recording->heap.number) {
			recording->is_superseded = true;
			continue;
		}
		if (other)
			other->is_superseded = true;
		slot->pointer = recording;
	}
	map_deinit(&latest);
}

void profile_finish(struct profile *profile)
{
	profile->period_us = profile->kind.is_time ? UINT32_MAX : 1;
	if (profile->kind.is_time) {
		EACH (recording, profile->recordings)
			profile->period_us = MIN(profile->period_us, recording->period_us);
		count_periods(profile, false);
		count_periods(profile, true);
	}
	supersede_dumps(profile);
	runs_find(profile);
	processes_finish(profile);
	profile->total = 0;
	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];

		if (!recording->is_base && !recording->is_superseded)
			profile->total += (uint64_t)sample->values[profile->kind.default_type];
	}
	map_deinit(&profile->sample_index);
	child_index_deinit(&profile->stack_index);
}
