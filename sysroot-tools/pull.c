/* pull: copies the missing modules and the maps of generated code from the board. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "commands.h"
#include "resolve/generated.h"
#include "sources.h"
#include "tree.h"

struct wanted {
	VECTOR(const struct bound_module *) modules;
	struct generated generated;
};

/* The file that has the path on the board gets it here too, unless another build has it already. */
static bool keep(void *arg, const struct bound_module *bound, const char *source,
		 struct bytes contents, struct verdict verdict, struct error *err)
{
	struct job *job = arg;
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
		string_list sources = sources_list(&job->inputs, *bound);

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
		if (sources_receive(&job->inputs, &remote, *bound, keep, job, &err) ||
		    remote.has_failed)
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
		if (!sources_can_ask(*bound)) {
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
