#include "resolve/summary.h"

#include <sys/stat.h>

#include "base/text.h"
#include "profile/processes.h"
#include "resolve/gaps.h"

const char *summary_next_step(const struct bound_module *bound)
{
	const struct module_files *files = bound->files;

	if (files->verdict.identity == IDENTITY_VERIFIED)
		return NULL;
	if (files->verdict.identity == IDENTITY_UNVERIFIED && bound->source == SOURCE_RECORDER)
		return "Make sure that it is the board's own, since the recorder could not read it";
	if (files->verdict.identity == IDENTITY_UNVERIFIED && bound->source == SOURCE_CORE)
		return "Make sure that it is the board's own, since the core has no build id for "
		       "it";
	if (files->verdict.identity == IDENTITY_UNVERIFIED)
		return "Make sure that it is the board's own, or record with crossprof's agent, "
		       "which proves it";
	if (files->binary)
		return "Give the build that ran, and drop --accept-mismatch";
	/* PROGRAM was given, and may well be right for the profiles that were read first. */
	if (files->program_refusal && bound->build)
		return bound->evidence.build_id.size || bound->evidence.has_fingerprint
			       ? "The base or another profile is of this other build. Name that "
				 "build too, after PROGRAM"
			       : "The base or another profile is of this other build. Name that "
				 "build too, after PROGRAM, under the file name that it has on the "
				 "board";
	if (bound->is_in_container)
		return "Its process had its own mount namespace. If that is a container, give its "
		       "image as a further --sysroot";
	if (bound->is_program && bound->source != SOURCE_PROCESS)
		return "Give the board's own copy with --sysroot DIR, or before the profile";
	if (bound->is_program)
		return "Give the build that ran as PROGRAM, before the profile";
	return "Give the board's own copy with --sysroot DIR or --lib-prefix DIR";
}

static const char *path_of(struct pool *pool, const struct elf_file *file)
{
	return file ? pool_intern(pool, file->path) : NULL;
}

static int64_t modified(const struct elf_file *file)
{
	struct stat status;

	return file && stat(file->path, &status) == 0 ? status.st_mtime : 0;
}

static struct module_status status_of(const struct binder *binder, const struct bound_module *bound)
{
	struct pool *pool = &binder->profile->pool;
	const struct module_files *files = bound->files;
	struct module_status status = {
		.path = bound->path,
		.counterpart = binder->profile->recordings.at[bound->recording].is_base
				       ? bound->original->counterpart
				       : bound->path,
		.state = "no file",
		.reason = pool_intern(pool, ""),
		.debug_file = path_of(pool, files->debug),
		.modified = MAX(modified(files->binary), modified(files->debug)),
	};

	if (files->binary && files->verdict.identity == IDENTITY_VERIFIED)
		status.build_id = hex_of(pool, files->binary->build_id);
	if (bound->is_region)
		return status;
	status.state = identity_name(files->verdict.identity);
	if (files->verdict.reason)
		status.reason = pool_intern(pool, files->verdict.reason);
	status.file = path_of(pool, files->binary);
	status.next_step = summary_next_step(bound);
	return status;
}

/* Negative if it is not known. */
static double whole_percent(const struct profile *profile, const struct health *health)
{
	const uint64_t total = health_user_total(health);
	bool all_named = true;

	EACH (recording, profile->recordings)
		all_named &= recording->has_names;
	/* Another tool's file does not mark the stacks that it could not finish. */
	if (!total || (all_named && health->whole == total))
		return -1;
	/* Rounded down, so that 100.0% means all. */
	return (double)(uint64_t)(1000 * (double)health->whole / (double)total) / 10;
}

void summary_fill(const struct binder *binder, const struct health *health, bool has_stacks)
{
	struct profile *profile = binder->profile;

	for (uint32_t i = 0; i < binder->mappings.count; i++) {
		const struct bound_module *bound = binder_module_of(binder, i);

		if (bound)
			profile->mappings.at[i].module =
				(uint32_t)profile->modules.count + bound->index + 1;
	}
	EACH (bound, binder->modules)
		*PUSH(profile->modules) = status_of(binder, *bound);
	gaps_explain(binder);
	processes_add_roots(profile);
	profile->whole_percent = has_stacks ? whole_percent(profile, health) : -1;
}

void summary_fill_waits(struct profile *profile, const struct health *wait_health)
{
	profile->waits.whole_percent = whole_percent(profile, wait_health);
}

void summary_keep_notices(struct profile *profile, const struct notices *notices)
{
	EACH (line, notices->lines)
		*PUSH(profile->remarks) = pool_intern(&profile->pool, *line);
}
