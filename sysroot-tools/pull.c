/* pull: copies the missing modules and the maps of generated code from the board. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "commands.h"
#include "remote.h"
#include "resolve/generated.h"
#include "tree.h"

/* Of the processes that have mapped a file, this many are asked for it. */
#define MAX_PROCESSES 8

struct wanted {
	VECTOR(const struct bound_module *) modules;
	struct generated generated;
};

/*
 * Lists where /proc may show the file: in a container, or after it was deleted or replaced. The
 * oldest and the newest processes are the likeliest to be still running. So is a parent in the same
 * container, which may have no samples itself.
 */
static void list_through_proc(struct job *job, const struct bound_module *bound, string_list *paths)
{
	const struct profile *profile = &job->inputs.profile;
	struct pool *pool = &job->inputs.search.pool;
	VECTOR(const struct mapping *) mappings = { 0 };

	for (uint32_t i = 0; i < profile->mappings.count; i++)
		if (binder_module_of(&job->inputs.resolver.binder, i) == bound &&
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
static string_list list_sources(struct job *job, const struct bound_module *bound)
{
	string_list paths = { 0 };

	if (!bound->is_in_container)
		*PUSH(paths) = bound->path;
	list_through_proc(job, bound, &paths);
	if (bound->is_in_container)
		*PUSH(paths) = bound->path;
	return paths;
}

/* A file is kept only if it is the one that ran, so a profile cannot fetch arbitrary files. */
static struct verdict judge(struct job *job, const struct bound_module *bound,
			    struct bytes contents)
{
	struct pool *pool = &job->inputs.search.pool;
	struct error why;
	struct elf_file *file = elf_file_open_bytes(bound->path, contents, &why);
	const struct verdict verdict =
		file ? identity_judge(file, &bound->evidence, pool)
		     : (struct verdict){ IDENTITY_MISSING, pool_intern(pool, why.text) };

	elf_file_close(file);
	return verdict;
}

/* The file that has the path on the board gets it here too, unless another build has it already. */
static bool keep(struct job *job, const struct bound_module *bound, const char *source,
		 struct bytes contents, struct verdict verdict, struct error *err)
{
	bool has_path = source == bound->path;

	EACH (other, job->inputs.resolver.binder.modules)
		has_path &= (*other)->path != bound->path || !module_binary((*other)->module);

	const char *place = has_path ? bound->path : place_of_other_build(job, bound);

	if (!tree_put_file(job->output, place, contents, err))
		return false;
	text_print(stdout, bound->path, "");
	printf(": %zu bytes, %s", contents.size, identity_name(verdict.identity));
	if (!has_path) {
		fputs(", as ", stdout);
		text_print(stdout, place + 1, "");
	}
	putchar('\n');
	return true;
}

static bool pull_module(struct job *job, struct remote *remote, const struct bound_module *bound,
			struct error *err)
{
	const char *hint = bound->is_in_container
				   ? ". A container's files can be read by root while it runs"
				   : "";
	string_list sources = list_sources(job, bound);
	bool kept = fail(err, "%s: the board has no such readable file%s", bound->path, hint);
	bool has_refused = false, is_found = false;

	EACH (source, sources) {
		struct bytes contents;

		if (!remote_next(remote, &contents) || is_found)
			continue;

		const struct verdict verdict = judge(job, bound, contents);

		if (verdict.identity < IDENTITY_MISMATCHED) {
			kept = keep(job, bound, *source, contents, verdict, err);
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

/* A program need not write a map, so a missing one is no failure. */
static void pull_map(struct job *job, struct remote *remote, const struct generated *generated,
		     const struct generator *generator)
{
	struct notices *notices = &job->inputs.notices;
	const char *path = generator->board_path;
	struct bytes contents;
	const bool exists = remote_next(remote, &contents);
	struct error err;

	if (!exists) {
		if (!remote->has_failed)
			notice(notices, "%s: the board has no such map of generated code", path);
	} else if (!generated_map_fits(generated, generator, contents)) {
		notice(notices,
		       "%s: the board's file covers none of the generated code that was sampled",
		       path);
	} else if (tree_put_file(job->output, path, contents, &err)) {
		printf("%s: %zu bytes\n", path, contents.size);
	} else {
		notice(notices, "%s", err.text);
	}
}

static bool open_remote(struct job *job, struct remote *remote, const char *board,
			const struct wanted *wanted)
{
	string_list paths = { 0 };

	EACH (bound, wanted->modules) {
		string_list sources = list_sources(job, *bound);

		EACH (source, sources)
			*PUSH(paths) = *source;
		RELEASE(sources);
	}
	EACH (generator, wanted->generated.generators)
		if (generator->board_path)
			*PUSH(paths) = generator->board_path;

	const bool is_open = remote_open(remote, job->ssh, board, paths, &job->inputs.search.pool);

	if (!is_open)
		notice(&job->inputs.notices, "cannot run '%s': %s", job->ssh, strerror(errno));
	RELEASE(paths);
	return is_open;
}

static int fetch(struct job *job, const char *board, const struct wanted *wanted)
{
	struct notices *notices = &job->inputs.notices;
	int status = EXIT_SUCCESS;
	struct remote remote;
	struct error err;

	if (!open_remote(job, &remote, board, wanted))
		return EXIT_FAILURE;
	EACH (bound, wanted->modules) {
		if (pull_module(job, &remote, *bound, &err) || remote.has_failed)
			continue;
		notice(notices, "%s", err.text);
		status = EXIT_INCOMPLETE;
	}
	EACH (generator, wanted->generated.generators)
		if (generator->board_path)
			pull_map(job, &remote, &wanted->generated, generator);
	remote_close(&remote);
	if (!remote.has_failed)
		return status;
	notice(notices, "%s: the connection failed or ended early. Try `%s %s` by hand", board,
	       job->ssh, board);
	return EXIT_FAILURE;
}

int pull_run(struct job *job)
{
	const char *board = job->operands.at[job->operands.count - 1];
	struct wanted wanted = { 0 };
	int status = EXIT_SUCCESS;
	bool wants_map = false;

	if (*board == '-') {
		notice(&job->inputs.notices, "%s: not the name of a board", board);
		return EXIT_USAGE;
	}
	EACH (bound, job->inputs.resolver.binder.modules) {
		const char *path = (*bound)->path;

		if (!is_needed(job, *bound) || module_binary((*bound)->module))
			continue;
		if (*path != '/' || strchr(path, '\n')) {
			notice(&job->inputs.notices, "%s: not a path that can be asked for", path);
			status = EXIT_INCOMPLETE;
			continue;
		}
		*PUSH(wanted.modules) = *bound;
	}
	/* A map that is here already may be shorter, or from an earlier process with that pid. */
	generated_init(&wanted.generated, &job->inputs.resolver.binder, NULL);
	EACH (generator, wanted.generated.generators)
		wants_map |= generator->board_path != NULL;
	if (wanted.modules.count || wants_map) {
		int fetched = fetch(job, board, &wanted);

		status = fetched == EXIT_SUCCESS ? status : fetched;
	} else if (status == EXIT_SUCCESS) {
		notice(&job->inputs.notices, "nothing is missing");
	}
	RELEASE(wanted.modules);
	generated_deinit(&wanted.generated);
	return status;
}
