#include "profile/runs.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/heap_name.h"

struct member {
	const struct recording *recording; /* Its first that counts, or null. */
	const char *stem;                  /* Its name, without what numbers a process's files. */
	uint32_t leader;                   /* Another file of its run, or itself. */
};

/* Returns the length of `name` without its last `separator` and the digits after that. If it does
 * not end so, that is the whole length. */
static size_t before_number(const char *name, char separator)
{
	const char *at = strrchr(path_name(name), separator);

	return at && at[1] && !at[1 + strspn(at + 1, "0123456789")] ? (size_t)(at - name)
								    : strlen(name);
}

/* The name that the user gave in CPUPROFILE or HEAPPROFILE, with _PID after it in a child. */
static const char *stem_of(struct profile *profile, const char *name)
{
	struct pool *pool = &profile->pool;

	name = pool_intern_bytes(pool, name,
				 strlen(name) - (ends_with(name, ".gz") ? strlen(".gz") : 0));
	if (!profile->kind.is_cumulative)
		return pool_intern_bytes(pool, name, before_number(name, '.'));

	const size_t length = heap_name_parse(name).run_length;

	return pool_intern_bytes(pool, name, length - (length && name[length - 1] == '.'));
}

static uint32_t leader_of(const struct member *members, uint32_t file)
{
	while (members[file].leader != file)
		file = members[file].leader;
	return file;
}

static void join(struct member *members, uint32_t file, uint32_t other)
{
	members[leader_of(members, file)].leader = leader_of(members, other);
}

/* A copy of a file has the same session, so the name must fit too. */
static void join_rotated(const struct profile *profile, struct member *members)
{
	struct map sessions = { 0 }, names = { 0 };

	for (uint32_t i = 0; i < profile->files.count; i++) {
		const struct recording *recording = members[i].recording;
		bool is_new;

		if (!recording || !recording->session ||
		    !map_add(&names, (uintptr_t)profile->files.at[i].name, recording->is_base))
			continue;

		union map_value *first =
			map_insert(&sessions, (uintptr_t)members[i].stem,
				   recording->session << 1 | recording->is_base, &is_new);

		if (is_new)
			first->number = i;
		join(members, i, (uint32_t)first->number);
	}
	map_deinit(&sessions);
	map_deinit(&names);
}

/* The stem of the file's parent, or null if its name is not a child's. */
static const char *parent_stem(struct profile *profile, const struct member *member)
{
	const size_t length = before_number(member->stem, '_');
	const uint64_t pid = member->recording->pid;

	/* A user's own numbering, as in run_2, is not the pid. Other tools' files give none. */
	if (!member->stem[length] || (pid && pid != strtoull(member->stem + length + 1, NULL, 10)))
		return NULL;
	return pool_intern_bytes(&profile->pool, member->stem, length);
}

static void join_children(struct profile *profile, struct member *members)
{
	struct map stems = { 0 };

	for (uint32_t i = (uint32_t)profile->files.count; i--;)
		if (members[i].recording)
			map_slot(&stems, (uintptr_t)members[i].stem, members[i].recording->is_base)
				->number = i;
	for (uint32_t i = 0; i < profile->files.count; i++) {
		const char *stem = members[i].recording ? parent_stem(profile, &members[i]) : NULL;

		if (!stem)
			continue;

		const struct recording *recording = members[i].recording;
		const union map_value *parent =
			map_find(&stems, (uintptr_t)stem, recording->is_base);

		/* A shell calls _exit and may leave no file. Its first child then stands for it. */
		if (parent)
			join(members, i, (uint32_t)parent->number);
		else if (recording->pid)
			map_slot(&stems, (uintptr_t)stem, recording->is_base)->number = i;
	}
	map_deinit(&stems);
}

/* The name of a leak check, PROGRAM.PID._main_-end.heap, tells nothing of its parent. So the first
 * check of each program in a folder belongs to one run, the second to another, and so on. */
static void join_leak_checks(struct profile *profile, struct member *members)
{
	struct map counts = { 0 }, runs = { 0 };
	struct pool *pool = &profile->pool;

	for (uint32_t i = 0; i < profile->files.count; i++) {
		const struct recording *recording = members[i].recording;
		const char *name = profile->files.at[i].name;

		if (!recording || !recording->heap.is_leak_check || !heap_name_is_leak_check(name))
			continue;

		const char *pid =
			strstr(path_name(name), pool_format(pool, ".%" PRIu64 ".", recording->pid));

		if (!pid)
			continue;

		const char *program = pool_intern_bytes(pool, name, (size_t)(pid - name));
		const char *folder = pool_intern(pool, path_directory(pool, name));
		const uint64_t earlier =
			map_slot(&counts, (uintptr_t)program, recording->is_base)->number++;
		bool is_new;
		union map_value *first = map_insert(&runs, (uintptr_t)folder,
						    earlier << 1 | recording->is_base, &is_new);

		if (is_new)
			first->number = i;
		join(members, i, (uint32_t)first->number);
	}
	map_deinit(&counts);
	map_deinit(&runs);
}

void runs_find(struct profile *profile)
{
	struct member *members = allocate(profile->files.count, sizeof(*members));

	for (uint32_t i = 0; i < profile->files.count; i++)
		members[i] = (struct member){ .stem = stem_of(profile, profile->files.at[i].name),
					      .leader = i };
	EACH (recording, profile->recordings)
		if (!recording->is_superseded && !members[recording->file].recording)
			members[recording->file].recording = recording;
	join_rotated(profile, members);
	join_children(profile, members);
	join_leak_checks(profile, members);
	for (uint32_t i = 0; i < profile->files.count; i++) {
		struct input_file *file = &profile->files.at[i];

		file->run = NO_RUN;
		if (!members[i].recording || members[i].leader != i)
			continue;
		file->run = (uint32_t)profile->runs.count;
		*PUSH(profile->runs) = (struct run){ file->name, members[i].recording->is_base };
	}
	for (uint32_t i = 0; i < profile->files.count; i++)
		profile->files.at[i].run = profile->files.at[leader_of(members, i)].run;
	free(members);
}
