/* bundle: one archive of the profiles and of each file that they need. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "coredump/convert.h"
#include "resolve/generated.h"

static bool add_contents(struct bundle_writer *writer, enum bundle_member kind, const char *path,
			 struct bytes contents, struct error *err)
{
	if (!contents.size)
		return fail(err, "%s: it must be a file that can be read twice", path);
	return bundle_add(writer, kind, path, contents);
}

static bool add_file(struct bundle_writer *writer, enum bundle_member kind, const char *path,
		     struct error *err)
{
	byte_buffer contents;
	bool added = file_read(path, &contents, err) &&
		     add_contents(writer, kind, path, (struct bytes){ contents.at, contents.count },
				  err);

	RELEASE(contents);
	return added;
}

/* A core holds the program's data, so only its threads' stacks go in, as a crash file. */
static bool add_profile(struct bundle_writer *writer, struct job *job, const char *path,
			struct error *err)
{
	struct file_contents file;
	byte_buffer journal = { 0 };

	if (!file_load(path, &file, err))
		return false;

	const bool added =
		!core_has_magic(file.bytes)
			? add_contents(writer, BUNDLE_PROFILE, path, file.bytes, err)
			: core_convert(path, file.bytes, job->inputs.search.program, &journal,
				       &job->inputs.notices, err) &&
				  bundle_add(
					  writer, BUNDLE_PROFILE,
					  pool_format(&job->inputs.search.pool, "%s.crash", path),
					  (struct bytes){ journal.at, journal.count });

	RELEASE(journal);
	file_unload(&file);
	return added;
}

static bool has_proof(const struct bound_module *bound)
{
	return bound->evidence.build_id.size || bound->evidence.has_fingerprint;
}

/* A chroot or a container often has a copy of the board's library, and one member serves both. */
static bool is_stored(const struct binder *binder, const struct bound_module *bound)
{
	for (uint32_t i = 0; i < bound->index && has_proof(bound); i++) {
		const struct bound_module *earlier = binder->modules.at[i];

		if (!earlier->is_region && earlier->build_id == bound->build_id &&
		    earlier->files->verdict.identity == IDENTITY_VERIFIED &&
		    earlier->files->binary && !earlier->files->debug == !bound->files->debug &&
		    strcmp(path_name(earlier->path), path_name(bound->path)) == 0)
			return true;
	}
	return false;
}

static bool add_binary(struct bundle_writer *writer, const struct bound_module *bound)
{
	const struct bytes path = { (const uint8_t *)bound->path, strlen(bound->path) };

	return bundle_add(writer, BUNDLE_PATH, "path", path) &&
	       bundle_add(writer, BUNDLE_FILE, bound->path, bound->files->binary->bytes);
}

/* Files are stored under their names on the board, since a profile with no build ids finds them by
 * name. */
static bool add_module(struct bundle_writer *writer, const struct bound_module *bound,
		       struct pool *pool)
{
	const struct module_files *files = bound->files;

	module_survey(bound->module);

	bool added = (!files->binary || add_binary(writer, bound)) &&
		     (!files->debug ||
		      bundle_add(writer, BUNDLE_FILE, pool_format(pool, "%s.debug", bound->path),
				 files->debug->bytes));

	EACH (file, files->companions) {
		const char *name = ends_with((*file)->path, ".dwp")
					   ? pool_format(pool, "%s.dwp", bound->path)
					   : (*file)->path;

		added = added && bundle_add(writer, BUNDLE_FILE, name, (*file)->bytes);
	}
	return added;
}

static bool add_maps(struct bundle_writer *writer, struct job *job, struct error *err)
{
	struct generated generated;
	bool added = true;

	generated_init(&generated, &job->inputs.resolver.binder, &job->inputs.notices);
	EACH (generator, generated.generators) {
		struct file_contents map = { 0 };

		if (added && generator->map)
			added = file_load(generator->map, &map, err) &&
				bundle_add(writer, BUNDLE_FILE, generator->board_path, map.bytes);
		file_unload(&map);
	}
	generated_deinit(&generated);
	return added;
}

static bool write_bundle(struct job *job, const char *path, struct error *err)
{
	struct bundle_writer writer;
	const bool created = bundle_create(&writer, path);
	bool written = created;

	*err->text = '\0';
	EACH (profile, job->inputs.profiles)
		written = written && add_profile(&writer, job, *profile, err);
	EACH (bound, job->inputs.resolver.binder.modules)
		if (!(*bound)->is_region && !is_stored(&job->inputs.resolver.binder, *bound))
			written = written && add_module(&writer, *bound, &job->inputs.search.pool);
	written = written && add_maps(&writer, job, err) &&
		  (!job->kallsyms || add_file(&writer, BUNDLE_KALLSYMS, job->kallsyms, err));
	written = created && bundle_finish(&writer) && written && rename(path, job->output) == 0;
	if (!written && !*err->text)
		fail(err, "%s: %s", job->output, strerror(errno));
	return written;
}

int bundle_run(struct job *job)
{
	const char *temporary =
		pool_format(&job->inputs.search.pool, "%s.%d.tmp", job->output, (int)getpid());
	struct error err = { "a bundle cannot hold another. Extract it with tar first" };

	if (!job->inputs.bundles.count && write_bundle(job, temporary, &err))
		return report_absent(job, "it is not in the bundle");
	unlink(temporary);
	notice(&job->inputs.notices, "%s", err.text);
	return EXIT_FAILURE;
}
