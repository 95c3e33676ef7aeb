#include "profile/processes.h"

#include "base/text.h"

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

	/* Until a process has a name, only its recording tells it from others. No name has such an
	 * address. */
	return intern(profile, process, process.name ? (uintptr_t)process.name : ~(uint64_t)index);
}

/* By recording: its program's name, or else that of its first thread. The caller frees it. */
static const char **find_names(struct profile *profile)
{
	const char **names = allocate(profile->recordings.count, sizeof(*names));

	EACH (mapping, profile->mappings)
		if (mapping->is_program && !names[mapping->recording])
			names[mapping->recording] =
				pool_intern(&profile->pool, profile_module_name(mapping->path));
	EACH (sample, profile->samples) {
		const struct thread *thread = &profile->threads.at[sample->thread];

		if (!names[sample->recording] && thread->tid == thread->pid && *thread->name)
			names[sample->recording] = thread->name;
	}
	return names;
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

		if (several || !(recording->capture || recording->name))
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
	const char **names = find_names(profile);
	uint32_t *moved = allocate(count, sizeof(*moved));

	map_deinit(&profile->process_index);
	profile->processes.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct process_facts process = profile->processes.at[i];

		if (!process.name)
			process.name = names[process.recording];
		if (!process.name || !*process.name)
			process.name = pool_intern(&profile->pool, UNNAMED_PROCESS);
		moved[i] = intern(profile, process, (uintptr_t)process.name);
	}
	EACH (sample, profile->samples)
		sample->process = moved[sample->process];
	profile->has_several_processes = has_several(profile);
	map_deinit(&profile->process_index);
	free(moved);
	free(names);
}
