#include "sources.h"

#include <inttypes.h>
#include <string.h>

/* Of the processes that have mapped a file, this many are asked for it. */
#define MAX_PROCESSES 8

bool sources_can_ask(const struct bound_module *bound)
{
	return *bound->path == '/' && !strchr(bound->path, '\n');
}

/*
 * Lists where /proc may show the file: in a container, or after it was deleted or replaced. The
 * oldest and the newest processes are the likeliest to be still running. So is a parent in the same
 * container, which may have no samples itself.
 */
static void list_through_proc(struct inputs *inputs, const struct bound_module *bound,
			      string_list *paths)
{
	const struct profile *profile = &inputs->profile;
	struct pool *pool = &inputs->search.pool;
	VECTOR(const struct mapping *) mappings = { 0 };

	for (uint32_t i = 0; i < profile->mappings.count; i++)
		if (binder_module_of(&inputs->resolver.binder, i) == bound &&
		    profile->recordings.at[profile->mappings.at[i].recording].pid)
			*PUSH(mappings) = &profile->mappings.at[i];
	for (size_t i = 0; i < MIN(mappings.count, MAX_PROCESSES); i++) {
		const struct mapping *mapping =
			mappings.at[i % 2 ? mappings.count - 1 - i / 2 : i / 2];
		const struct recording *process = &profile->recordings.at[mapping->recording];

		*PUSH(*paths) = pool_format(pool, "/proc/%" PRIu64 "/map_files/%" PRIx64 "-",
					    process->pid, mapping->start);
		if (mapping->is_program)
			*PUSH(*paths) = pool_format(pool, "/proc/%" PRIu64 "/exe", process->pid);
		/* perf.data does not say which processes are in a container. */
		if (!process->capture)
			continue;
		*PUSH(*paths) =
			pool_format(pool, "/proc/%" PRIu64 "/root%s", process->pid, bound->path);
		if (bound->is_in_container && process->parent > 1)
			*PUSH(*paths) = pool_format(pool, "/proc/%" PRIu64 "/root%s",
						    process->parent, bound->path);
	}
	RELEASE(mappings);
}

/* In a container, the board's own file of that path comes last, as it may be another one that the
 * profile has too little evidence to refuse. */
string_list sources_list(struct inputs *inputs, const struct bound_module *bound)
{
	string_list paths = { 0 };

	if (!bound->is_in_container)
		*PUSH(paths) = bound->path;
	list_through_proc(inputs, bound, &paths);
	if (bound->is_in_container)
		*PUSH(paths) = bound->path;
	return paths;
}

/* A file is kept only if it is the one that ran, so a profile cannot fetch arbitrary files. */
static struct verdict judge(struct inputs *inputs, const struct bound_module *bound,
			    struct bytes contents)
{
	struct pool *pool = &inputs->search.pool;
	struct error why;
	struct elf_file *file = elf_file_open_bytes(bound->path, contents, &why);
	const struct verdict verdict =
		file ? identity_judge(file, &bound->evidence, pool)
		     : (struct verdict){ IDENTITY_MISSING, pool_intern(pool, why.text) };

	elf_file_close(file);
	return verdict;
}

bool sources_receive(struct inputs *inputs, struct remote *remote, const struct bound_module *bound,
		     module_keeper *keep, void *arg, struct error *err)
{
	const char *hint = bound->is_in_container
				   ? ". A container's files can be read by root while it runs"
				   : "";
	string_list sources = sources_list(inputs, bound);
	bool kept = fail(err, "%s: the board has no such readable file%s", bound->path, hint);
	bool has_refused = false, is_found = false;

	EACH (source, sources) {
		struct bytes contents;

		if (!remote_next(remote, &contents) || is_found)
			continue;

		const struct verdict verdict = judge(inputs, bound, contents);

		if (verdict.identity < IDENTITY_MISMATCHED) {
			kept = keep(arg, bound, *source, contents, verdict, err);
			is_found = true;
			continue;
		}
		if (!has_refused)
			fail(err, "%s: the board's file is not the one that ran: %s%s", bound->path,
			     verdict.reason, hint);
		has_refused = true;
	}
	RELEASE(sources);
	return kept;
}
