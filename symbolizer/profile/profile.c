#include "profile/profile.h"

#include <string.h>

#include "base/text.h"
#include "profile/processes.h"

#define FIRST_SLOT_US 12500

bool profile_accept(struct profile *profile, const struct profile_kind *kind, const char *path,
		    struct error *err)
{
	if (profile->wants_peak && kind->is_allocations)
		kind = &kind_peak;
	if (!profile->recordings.count || (kind->has_waits && profile->kind.is_time))
		profile->kind = *kind;
	return kind_equals(kind, &profile->kind) || (kind->is_time && profile->kind.is_time) ||
	       fail(err,
		    "%s: a %s profile does not add up with the %s profile %s, so it is left out",
		    path, kind->name, profile->kind.name, profile->recordings.at->path);
}

size_t profile_type(const struct profile *profile, const char *name)
{
	for (size_t i = 0; name && i < profile->kind.type_count; i++)
		if (strcmp(name, profile->kind.types[i].name) == 0 ||
		    (profile->kind.is_at_peak && strcmp(name, kind_heap.types[i].name) == 0) ||
		    (*name == (char)('0' + i) && !name[1]))
			return i;
	return name ? MAX_VALUES : profile->kind.default_type;
}

uint32_t profile_location(struct profile *profile, struct location location)
{
	bool is_new;
	union map_value *slot =
		map_insert(&profile->location_index, location.pc,
			   (uint64_t)location.mapping << 2 | (uint64_t)location.is_restored << 1 |
				   location.is_return,
			   &is_new);

	if (is_new) {
		*PUSH(profile->locations) = location;
		slot->number = profile->locations.count - 1;
	}
	return (uint32_t)slot->number;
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

const char *profile_compared_path(const struct profile *profile, uint32_t mapping)
{
	const uint32_t module = profile->mappings.at[mapping].module;

	return module ? profile->modules.at[module - 1].counterpart
		      : profile->mappings.at[mapping].path;
}

const char *profile_marker_name(uint64_t pc)
{
	return pc == PC_INCOMPLETE     ? "[incomplete]"
	       : pc == PC_NO_STACK     ? "[no stack]"
	       : pc == PC_MMAP         ? "[mmap]"
	       : pc == PC_THREAD_START ? "[thread start]"
	       : pc == PC_HIDDEN       ? "[hidden]"
				       : "[unknown]";
}

uint64_t profile_marker_called(const char *name)
{
	for (uint64_t pc = PC_THREAD_START; pc; pc++)
		if (strcmp(name, profile_marker_name(pc)) == 0)
			return pc;
	return 0;
}

uint32_t profile_given_location(struct profile *profile, struct location location,
				const struct given_frame *frames, size_t count)
{
	/* The frames are part of the key, since two files can give one address different names. */
	uint64_t key[] = { location.mapping, 0, 0, 0, 0, (uintptr_t)location.build };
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

	bool is_new;
	union map_value *slot = map_insert(&profile->given_index, location.pc, key[0], &is_new);

	if (is_new) {
		location.is_given = true;
		location.first_frame = (uint32_t)profile->given.count;
		location.frame_count = (uint32_t)count;
		for (size_t i = 0; i < count; i++)
			*PUSH(profile->given) = frames[i];
		*PUSH(profile->locations) = location;
		slot->number = profile->locations.count - 1;
	}
	return (uint32_t)slot->number;
}

uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	const uint32_t unused = (uint32_t)profile->stacks.count;
	const uint32_t stack = child_index_find(&profile->stack_index, caller, location, unused);

	if (stack == unused)
		*PUSH(profile->stacks) = (struct stack){ .caller = caller, .location = location };
	return stack;
}

uint32_t profile_thread(struct profile *profile, uint64_t pid, uint64_t tid, const char *name)
{
	name = pool_intern(&profile->pool, name);

	bool is_new;
	union map_value *slot =
		map_insert(&profile->thread_index, pid << 32 | tid, (uintptr_t)name, &is_new);

	if (is_new) {
		*PUSH(profile->threads) = (struct thread){ pid, tid, name };
		slot->number = profile->threads.count - 1;
	}
	return (uint32_t)slot->number;
}

uint32_t profile_last_name(const struct profile *profile, uint32_t recording, uint32_t thread)
{
	const union map_value *last =
		map_find(&profile->last_names, recording, profile->threads.at[thread].tid);

	return last ? (uint32_t)last->number : thread;
}

uint32_t profile_labels(struct profile *profile, const struct label *labels, size_t count)
{
	if (!count)
		return NO_LABELS;

	const struct label *kept =
		pool_intern_bytes(&profile->pool, labels, count * sizeof(*labels));
	union map_value *slot = map_slot(&profile->label_index, (uintptr_t)kept, 0);

	if (!slot->number) {
		*PUSH(profile->label_sets) = (struct label_set){ kept, count };
		slot->number = profile->label_sets.count;
	}
	return (uint32_t)slot->number;
}

struct label_set profile_label_set(const struct profile *profile, uint32_t labels)
{
	return labels == NO_LABELS ? (struct label_set){ 0 } : profile->label_sets.at[labels - 1];
}

const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key)
{
	const struct label_set set = profile_label_set(profile, labels);

	for (size_t i = 0; i < set.count; i++)
		if (strcmp(set.at[i].key, key) == 0)
			return set.at[i].text;
	return NULL;
}

/* Samples with equal keys are merged. */
struct sample_key {
	uint64_t a, b;
};

static struct sample_key key_of(const struct profile *profile, const struct sample *sample)
{
	const struct recording *recording = &profile->recordings.at[sample->recording];
	uint64_t thread = profile->keeping >= KEEP_THREADS ? sample->thread : 0;
	uint64_t slot_in_time =
		profile->keeping == KEEP_TIMELINE ? sample->time_us / profile->slot_us : 0;
	uint64_t part = profile->kind.is_cumulative
				? sample->recording
				: (uint64_t)sample->process * TIMELINE_SLOTS + slot_in_time;

	/* A tally stands for all but the time. No other sample's key has that thread and stack. */
	if (sample->tally)
		return (struct sample_key){ UINT64_MAX, slot_in_time << 32 | sample->tally };
	return (struct sample_key){ thread << 32 | sample->stack,
				    part << 33 | (uint64_t)sample->labels << 1 |
					    recording->is_base };
}

/* The index of the sample that this one is merged into, or the count of samples if there is none.
 * Most stacks have one sample, and only the further ones need the hash table. */
static size_t place_of(struct profile *profile, const struct sample *sample)
{
	const struct sample_key key = key_of(profile, sample);
	bool is_new;

	if (!sample->tally) {
		uint32_t *first = &profile->stacks.at[sample->stack].first_sample;

		if (!*first) {
			*first = (uint32_t)profile->samples.count + 1;
			return profile->samples.count;
		}

		const struct sample_key other = key_of(profile, &profile->samples.at[*first - 1]);

		if (other.a == key.a && other.b == key.b)
			return *first - 1;
	}

	union map_value *slot = map_insert(&profile->sample_index, key.a, key.b, &is_new);

	if (is_new)
		slot->number = profile->samples.count;
	return slot->number;
}

static void merge_sample(struct profile *profile, struct sample sample)
{
	const size_t place = place_of(profile, &sample);

	if (place == profile->samples.count) {
		*PUSH(profile->samples) = sample;
		return;
	}
	for (size_t i = 0; i < MAX_VALUES; i++)
		profile->samples.at[place].values[i] += sample.values[i];
	profile->samples.at[place].squares += sample.squares;
}

/* A profile's length is not known until its end, so the time slots widen as it is read. */
void profile_reach(struct profile *profile, uint64_t time_us)
{
	size_t count = profile->samples.count;

	if (time_us / TIMELINE_SLOTS < profile->slot_us)
		return;
	profile->slot_us = MAX(profile->slot_us, FIRST_SLOT_US);
	while (time_us / profile->slot_us >= TIMELINE_SLOTS)
		profile->slot_us *= 2;
	map_deinit(&profile->sample_index);
	EACH (sample, profile->samples)
		if (!sample->tally)
			profile->stacks.at[sample->stack].first_sample = 0;
	profile->samples.count = 0;
	for (size_t i = 0; i < count; i++)
		merge_sample(profile, profile->samples.at[i]);
}

void profile_add_sample(struct profile *profile, struct sample sample)
{
	sample.process = processes_find(profile, sample.recording);
	if (profile->keeping == KEEP_TIMELINE && !profile->kind.is_backtrace)
		profile_reach(profile, sample.time_us);
	if (profile->keeping == KEEP_EACH || profile->kind.is_backtrace)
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
	EACH (trace, profile->traces)
		RELEASE(trace->frames);
	RELEASE(profile->traces);
	RELEASE(profile->extents);
	RELEASE(profile->files);
	RELEASE(profile->runs);
	RELEASE(profile->captures);
	RELEASE(profile->recordings);
	RELEASE(profile->processes);
	RELEASE(profile->mappings);
	RELEASE(profile->modules);
	RELEASE(profile->functions);
	RELEASE(profile->given);
	RELEASE(profile->remarks);
	RELEASE(profile->frames);
	RELEASE(profile->locations);
	RELEASE(profile->stacks);
	RELEASE(profile->threads);
	RELEASE(profile->label_sets);
	RELEASE(profile->samples);
	waits_deinit(&profile->waits, &profile->history);
	pool_deinit(&profile->pool);
	map_deinit(&profile->last_names);
	map_deinit(&profile->location_index);
	map_deinit(&profile->given_index);
	child_index_deinit(&profile->stack_index);
	map_deinit(&profile->thread_index);
	map_deinit(&profile->label_index);
	map_deinit(&profile->process_index);
	map_deinit(&profile->extent_index);
	map_deinit(&profile->sample_index);
}
