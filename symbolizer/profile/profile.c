#include "profile/profile.h"

uint32_t profile_location(struct profile *profile, struct location location)
{
	union map_value *slot = map_slot(&profile->location_index, location.pc,
					 (uint64_t)location.mapping << 1 | location.is_return);

	if (!slot->number) {
		*PUSH(profile->locations) = location;
		slot->number = profile->locations.count;
	}
	return (uint32_t)slot->number - 1;
}

uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	union map_value *slot = map_slot(&profile->stack_index, caller, location);

	if (!slot->number) {
		*PUSH(profile->stacks) = (struct stack){ caller, location };
		slot->number = profile->stacks.count;
	}
	return (uint32_t)slot->number - 1;
}

uint32_t profile_thread(struct profile *profile, uint64_t pid, uint64_t tid, const char *name)
{
	name = pool_intern(&profile->pool, name);

	union map_value *slot = map_slot(&profile->thread_index, pid << 32 | tid, (uintptr_t)name);

	if (!slot->number) {
		*PUSH(profile->threads) = (struct thread){ pid, tid, name };
		slot->number = profile->threads.count;
	}
	return (uint32_t)slot->number - 1;
}

void profile_add_sample(struct profile *profile, struct sample sample)
{
	if (profile->keep_each) {
		*PUSH(profile->samples) = sample;
		return;
	}

	union map_value *slot = map_slot(&profile->sample_index, sample.stack, sample.thread);

	if (!slot->number) {
		*PUSH(profile->samples) =
			(struct sample){ .stack = sample.stack, .thread = sample.thread };
		slot->number = profile->samples.count;
	}
	profile->samples.at[slot->number - 1].weight_us += sample.weight_us;
}

void profile_finish(struct profile *profile)
{
	uint64_t time = 0;

	profile->period_us = UINT32_MAX;
	profile->total = 0;
	EACH (recording, profile->recordings)
		profile->period_us = MIN(profile->period_us, recording->period_us);
	/* Rounding the running sum keeps the total true when the periods differ. */
	EACH (sample, profile->samples) {
		time += sample->weight_us;
		sample->count =
			(time + profile->period_us / 2) / profile->period_us - profile->total;
		profile->total += sample->count;
	}
}

void profile_deinit(struct profile *profile)
{
	EACH (mapping, profile->mappings) {
		RELEASE(mapping->returns);
		RELEASE(mapping->leaves);
	}
	RELEASE(profile->recordings);
	RELEASE(profile->mappings);
	RELEASE(profile->functions);
	RELEASE(profile->frames);
	RELEASE(profile->locations);
	RELEASE(profile->stacks);
	RELEASE(profile->threads);
	RELEASE(profile->samples);
	pool_deinit(&profile->pool);
	map_deinit(&profile->location_index);
	map_deinit(&profile->stack_index);
	map_deinit(&profile->thread_index);
	map_deinit(&profile->sample_index);
}
