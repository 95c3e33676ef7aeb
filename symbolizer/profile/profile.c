#include "profile/profile.h"

#include <string.h>

#include "base/text.h"

#define FIRST_SLOT_US 12500

static const struct value_type cpu_types[] = { { "samples", "count" }, { "cpu", "microseconds" } };
const struct value_type profile_heap_types[MAX_VALUES] = { { "alloc_objects", "count" },
							   { "alloc_space", "bytes" },
							   { "inuse_objects", "count" },
							   { "inuse_space", "bytes" } };

static const char *kind_name(enum profile_kind kind, const struct value_type *types)
{
	return kind == KIND_CPU ? "CPU" : kind == KIND_HEAP ? "heap" : types->name;
}

bool profile_accept(struct profile *profile, enum profile_kind kind, const struct value_type *types,
		    size_t type_count, const char *path, struct error *err)
{
	if (kind != KIND_OTHER) {
		types = kind == KIND_CPU ? cpu_types : profile_heap_types;
		type_count = kind == KIND_CPU ? COUNT_OF(cpu_types) : COUNT_OF(profile_heap_types);
	}
	if (!profile->recordings.count) {
		profile->kind = kind;
		profile->type_count = type_count;
		profile->default_type = kind == KIND_CPU ? CPU_PERIODS : type_count - 1;
		memcpy(profile->types, types, type_count * sizeof(*types));
	}

	bool same = kind == profile->kind && type_count == profile->type_count;

	for (size_t i = 0; same && i < type_count; i++)
		same = strcmp(types[i].name, profile->types[i].name) == 0 &&
		       strcmp(types[i].unit, profile->types[i].unit) == 0;
	return same ||
	       fail(err,
		    "%s: a %s profile does not add up with the %s profile %s, so it is left out",
		    path, kind_name(kind, types), kind_name(profile->kind, profile->types),
		    profile->recordings.at->path);
}

size_t profile_type(const struct profile *profile, const char *name)
{
	for (size_t i = 0; name && i < profile->type_count; i++)
		if (strcmp(name, profile->types[i].name) == 0 ||
		    (*name == (char)('0' + i) && !name[1]))
			return i;
	return name ? MAX_VALUES : profile->default_type;
}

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

uint32_t profile_marker(struct profile *profile, uint64_t pc)
{
	return profile_location(profile, (struct location){ .mapping = NO_MAPPING, .pc = pc });
}

int profile_address_digits(const struct profile *profile, const struct location *location)
{
	return profile->recordings.at->word_size == 8 ||
			       (location->pc > UINT32_MAX && location->pc < PC_FIRST_MARKER)
		       ? 16
		       : 8;
}

const char *profile_module_name(const char *path)
{
	return *path == '[' ? path : path_name(path);
}

const char *profile_marker_name(uint64_t pc)
{
	return pc == PC_INCOMPLETE ? "[incomplete]"
	       : pc == PC_NO_STACK ? "[no stack]"
	       : pc == PC_HIDDEN   ? "[hidden]"
				   : "[unknown]";
}

uint64_t profile_marker_called(const char *name)
{
	for (uint64_t pc = PC_FIRST_MARKER; pc; pc++)
		if (strcmp(name, profile_marker_name(pc)) == 0)
			return pc;
	return 0;
}

uint32_t profile_given_location(struct profile *profile, struct location location,
				const struct given_frame *frames, size_t count)
{
	/* One address can have other names in another file. */
	uint64_t key[] = { location.mapping, 0, 0, 0, 0 };
	uint64_t marker = count == 1 ? profile_marker_called(frames->name) : 0;

	if (marker)
		return profile_marker(profile, marker);
	for (size_t i = 0; i < count; i++) {
		key[1] = (uintptr_t)frames[i].name;
		key[2] = (uintptr_t)frames[i].file;
		key[3] = frames[i].line;
		key[4] = frames[i].inlined;
		key[0] = (uintptr_t)pool_intern_bytes(&profile->pool, key, sizeof(key));
	}

	union map_value *slot = map_slot(&profile->given_index, location.pc, key[0]);

	if (!slot->number) {
		location.is_given = true;
		location.first_frame = (uint32_t)profile->given.count;
		location.frame_count = (uint32_t)count;
		for (size_t i = 0; i < count; i++)
			*PUSH(profile->given) = frames[i];
		*PUSH(profile->locations) = location;
		slot->number = profile->locations.count;
	}
	return (uint32_t)slot->number - 1;
}

uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	uint32_t last = caller == NO_STACK ? 0 : profile->stacks.at[caller].last_callee;

	if (last && profile->stacks.at[last].location == location)
		return last;

	union map_value *slot = map_slot(&profile->stack_index, caller, location);

	if (!slot->number) {
		*PUSH(profile->stacks) = (struct stack){ .caller = caller, .location = location };
		slot->number = profile->stacks.count;
	}
	if (caller != NO_STACK)
		profile->stacks.at[caller].last_callee = (uint32_t)slot->number - 1;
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

static void merge_sample(struct profile *profile, struct sample sample)
{
	const struct recording *recording = &profile->recordings.at[sample.recording];
	uint64_t thread = profile->keeping >= KEEP_THREADS ? sample.thread : 0;
	uint64_t part = profile->kind == KIND_HEAP          ? sample.recording
			: profile->keeping == KEEP_TIMELINE ? sample.time_us / profile->slot_us
							    : 0;
	union map_value *slot =
		map_slot(&profile->sample_index, thread << 32 | sample.stack,
			 part << 3 | (uint64_t)sample.leak << 1 | recording->is_base);

	if (!slot->number) {
		*PUSH(profile->samples) = sample;
		slot->number = profile->samples.count;
		return;
	}
	for (size_t i = 0; i < MAX_VALUES; i++)
		profile->samples.at[slot->number - 1].values[i] += sample.values[i];
}

/* A profile's length is not known until its end, so the slots grow as it is read. */
static void widen_slots(struct profile *profile, uint64_t time_us)
{
	size_t count = profile->samples.count;

	profile->slot_us = MAX(profile->slot_us, FIRST_SLOT_US);
	while (time_us / profile->slot_us >= TIMELINE_SLOTS)
		profile->slot_us *= 2;
	map_deinit(&profile->sample_index);
	profile->samples.count = 0;
	for (size_t i = 0; i < count; i++)
		merge_sample(profile, profile->samples.at[i]);
}

void profile_add_sample(struct profile *profile, struct sample sample)
{
	if (profile->keeping == KEEP_TIMELINE &&
	    sample.time_us / TIMELINE_SLOTS >= profile->slot_us)
		widen_slots(profile, sample.time_us);
	if (profile->keeping == KEEP_EACH)
		*PUSH(profile->samples) = sample;
	else
		merge_sample(profile, sample);
}

void profile_deinit(struct profile *profile)
{
	EACH (mapping, profile->mappings) {
		RELEASE(mapping->returns);
		RELEASE(mapping->leaves);
	}
	RELEASE(profile->recordings);
	RELEASE(profile->mappings);
	RELEASE(profile->modules);
	RELEASE(profile->functions);
	RELEASE(profile->given);
	RELEASE(profile->remarks);
	RELEASE(profile->frames);
	RELEASE(profile->locations);
	RELEASE(profile->stacks);
	RELEASE(profile->threads);
	RELEASE(profile->samples);
	pool_deinit(&profile->pool);
	map_deinit(&profile->location_index);
	map_deinit(&profile->given_index);
	map_deinit(&profile->stack_index);
	map_deinit(&profile->thread_index);
	map_deinit(&profile->sample_index);
}
