/* fake-root: a tree of links from each module's board path to the file that serves it. */
#include <limits.h>

#include "base/text.h"
#include "commands.h"
#include "tree.h"

static bool add_link(struct job *job, const char *path, const struct elf_file *file)
{
	char target[PATH_MAX];
	struct error err;

	if (realpath(file->path, target) ? tree_put_link(job->output, path, target, &err)
					 : fail(&err, "%s: the file is gone", file->path)) {
		text_print(stdout, root_normalize(path, &job->inputs.search.pool), "");
		fputs(" -> ", stdout);
		text_print(stdout, target, "");
		putchar('\n');
		return true;
	}
	notice(&job->inputs.notices, "%s", err.text);
	return false;
}

/* Links a debug file where the search will look: under its build id, or else beside the module. */
static bool add_debug_link(struct job *job, const struct bound_module *bound, const char *place,
			   const struct elf_file *file)
{
	struct pool *pool = &job->inputs.search.pool;
	const char *name = path_name(file->path);

	if (file->build_id.size >= 2)
		return add_link(job,
				pool_format(pool, "/usr/lib/debug/%s",
					    tree_build_id_path(pool, file->build_id, ".debug")),
				file);
	if (file != bound->files->debug)
		return add_link(job, name, file);
	return add_link(job, pool_format(pool, "%s/.debug/%s", path_directory(pool, place), name),
			file);
}

/* Where several builds have one path, it goes to the first that is not a container's. */
static const char *place_of(struct job *job, const struct bound_module *bound)
{
	const struct bound_module *owner = NULL;

	EACH (each, job->inputs.resolver.binder.modules)
		if ((*each)->path == bound->path && module_file((*each)->module) &&
		    (!owner || (owner->is_in_container && !(*each)->is_in_container)))
			owner = *each;
	return !owner || owner->build_id == bound->build_id ? bound->path
							    : place_of_other_build(job, bound);
}

static bool add_module(struct job *job, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;
	/* pprof reads only one file, so an unstripped copy serves it best. */
	const struct elf_file *binary =
		files->debug && files->debug->has_code ? files->debug : files->binary;
	const char *place = place_of(job, bound);
	bool done = !binary || add_link(job, place, binary);

	module_survey(bound->module);
	if (files->debug && files->debug != binary)
		done &= add_debug_link(job, bound, place, files->debug);
	EACH (companion, files->companions)
		done &= add_debug_link(job, bound, place, *companion);
	return done;
}

int fake_root_run(struct job *job)
{
	struct binder *binder = &job->inputs.resolver.binder;
	bool done = true;

	if (job->inputs.bundles.count) {
		notice(&job->inputs.notices,
		       "a bundle's files cannot be linked to. Extract it with tar first");
		return EXIT_FAILURE;
	}
	/* pprof looks for the libraries that have no samples, too. */
	for (uint32_t i = 0; i < job->inputs.profile.mappings.count; i++)
		binder_bind(binder, i);
	EACH (bound, binder->modules)
		if (!(*bound)->is_region)
			done &= add_module(job, *bound);

	int status = report_absent(job, "it has no link");

	return done ? status : EXIT_FAILURE;
}
