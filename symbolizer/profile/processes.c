#include "profile/processes.h"

#include "base/text.h"
#include "profile/kernel.h"

static uint32_t intern(struct profile *profile, struct process_facts process, uint64_t key)
{
	bool is_new;
	union map_value *slot = map_insert(&profile->process_index, process.pid, key, &is_new);

	if (is_new) {
		*PUSH(profile->processes) = process;
		slot->number = profile->processes.count - 1;
	}
	return (uint32_t)slot->number;
}

uint32_t processes_find(struct profile *profile, uint32_t index)
{
	const struct recording *recording = &profile->recordings.at[index];
	const struct process_facts process = { .pid = recording->pid,
					       .parent = recording->parent,
					       .name = recording->name,
					       .flags = recording->process_flags,
					       .recording = index,
					       .is_named = recording->name };

	const uintptr_t name_in_recording[] = { (uintptr_t)process.name, index };

	/* Until a process has a name, only its recording tells it from others. No name has such an
	 * address. */
	if (!process.name)
		return intern(profile, process, ~(uint64_t)index);
	/* Two runs can have the same pid. processes_finish() joins them, but not their samples. */
	return intern(profile, process,
		      profile->wants_runs
			      ? (uintptr_t)pool_intern_bytes(&profile->pool, name_in_recording,
							     sizeof(name_in_recording))
			      : (uintptr_t)process.name);
}

/* A process is called after its program, or else after its first thread. A converted profile can
 * hold several pids, and does not say which of them ran its first mapping. */
static void find_names(struct profile *profile)
{
	const char **programs = allocate(profile->recordings.count, sizeof(*programs));

	EACH (mapping, profile->mappings)
		if (mapping->is_program && !programs[mapping->recording])
			programs[mapping->recording] =
				pool_intern(&profile->pool, profile_module_name(mapping->path));
	EACH (process, profile->processes)
		if (!process->name &&
		    !(process->pid && profile->recordings.at[process->recording].has_names))
			process->name = programs[process->recording];
	EACH (sample, profile->samples) {
		const struct thread *thread = &profile->threads.at[sample->thread];
		struct process_facts *process = &profile->processes.at[sample->process];

		if (!process->name && thread->tid == thread->pid && *thread->name)
			process->name = thread->name;
	}
	free(programs);
}

/* Whether any one file has named several processes. */
static bool has_several(const struct profile *profile)
{
	struct map first = { 0 };
	bool several = false;

	EACH (capture, profile->captures)
		several |= capture->is_whole_board;
	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];

		if (several ||
		    !(recording->capture || profile->processes.at[sample->process].is_named))
			continue;

		union map_value *slot = map_slot(&first, (uintptr_t)recording->path, 0);

		slot->number = slot->number ? slot->number : sample->process + 1;
		several = slot->number != sample->process + 1;
	}
	map_deinit(&first);
	return several;
}

void processes_finish(struct profile *profile)
{
	const size_t count = profile->processes.count;
	uint32_t *moved = allocate(count, sizeof(*moved));

	find_names(profile);
	map_deinit(&profile->process_index);
	profile->processes.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct process_facts process = profile->processes.at[i];

		if (!process.name || !*process.name)
			process.name = pool_intern(&profile->pool, UNNAMED_PROCESS);
		moved[i] = intern(profile, process, (uintptr_t)process.name);
	}
	EACH (sample, profile->samples)
		sample->process = moved[sample->process];
	EACH (times, profile->waits.threads)
		times->process = moved[times->process];
	profile->has_several_processes = has_several(profile);
	map_deinit(&profile->process_index);
	free(moved);
}

static uint32_t add_root(struct profile *profile, const char *name)
{
	const uint32_t location = (uint32_t)profile->locations.count;

	*PUSH(profile->locations) =
		(struct location){ .mapping = NO_MAPPING,
				   .pc = PC_PROCESS,
				   .first_frame = (uint32_t)profile->frames.count,
				   .frame_count = 1 };
	*PUSH(profile->frames) = (struct frame){ .function = (uint32_t)profile->functions.count,
						 .location = location };
	*PUSH(profile->functions) =
		(struct function){ .name = name, .brief = name, .system_name = name };
	return location;
}

/* The name that all the sampled processes of the base, or of the rest, have. Null if none does. */
static const char *only_name(const struct profile *profile, bool of_base)
{
	const char *only = NULL;

	EACH (sample, profile->samples) {
		const char *name = profile->processes.at[sample->process].name;

		if (profile->recordings.at[sample->recording].is_base != of_base)
			continue;
		if (only && name != only)
			return NULL;
		only = name;
	}
	return only;
}

void processes_add_roots(struct profile *profile)
{
	struct map roots = { 0 };

	if (!profile->has_several_processes)
		return;

	const char *old_name = only_name(profile, true);
	const char *new_name = old_name ? only_name(profile, false) : NULL;

	EACH (process, profile->processes) {
		const char *name = new_name && process->name == old_name ? new_name : process->name;
		bool is_new;
		union map_value *slot = map_insert(&roots, (uintptr_t)name, 0, &is_new);

		if (is_new)
			slot->number = add_root(profile, name);
		process->root = (uint32_t)slot->number;
	}
	map_deinit(&roots);
}

bool processes_are_named(const struct profile *profile)
{
	EACH (process, profile->processes)
		if (process->is_named)
			return true;
	return profile->captures.count;
}

bool location_is_in_kernel(const struct profile *profile, const struct location *location)
{
	const uint32_t mapping = location->mapping;

	return mapping != NO_MAPPING &&
	       strcmp(profile->mappings.at[mapping].path, KERNEL_MODULE) == 0;
}
