#include "resolve/gaps.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "profile/kernel.h"
#include "profile/processes.h"
#include "resolve/outside_accounts.h"
#include "resolve/summary.h"
#include "resolve/unnamed.h"

#define NO_FILE "This code has no file, so it has no source lines."

static const char *sentence(struct pool *pool, const char *text)
{
	return pool_format(pool, "%c%s.", toupper((unsigned char)*text), text + 1);
}

static struct gaps kernel_gaps(struct profile *profile, const struct mapping *mapping)
{
	const struct capture *capture =
		capture_of_recording(profile, &profile->recordings.at[mapping->recording]);
	const char *note = capture ? outside_accounts_kernel_names(capture) : NULL;

	return (struct gaps){
		.names = note ? sentence(&profile->pool, note)
			      : "The recording has no names for kernel functions. On the board, in "
				"the same boot, run `cat /proc/kallsyms > kallsyms` as root, and "
				"give "
				"that with --kallsyms.",
		.lines = "A profile has no source lines for the kernel.",
	};
}

/* The file is missing, or is of another build. */
static struct gaps gaps_without_file(struct pool *pool, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;
	const struct bytes id = bound->evidence.build_id;
	const struct elf_file *accepted = module_file(bound->module);
	const char *other = accepted ? accepted->path : files->refused;
	const char *state =
		files->verdict.identity == IDENTITY_MISMATCHED && other
			? pool_format(pool, "%s was %s it is not the build that ran (%s)", other,
				      accepted ? "used, although" : "refused, as",
				      files->verdict.reason)
			: pool_format(pool, "%s was not found on the host", bound->path);
	const char *text = pool_format(
		pool, "%s. %s.%s", state, summary_next_step(bound),
		id.size ? pool_format(pool, " The one that ran has build id %s.", hex_of(pool, id))
			: "");

	return (struct gaps){ text, text };
}

static struct gaps gaps_with_file(const struct binder *binder, const struct bound_module *bound)
{
	struct pool *pool = &binder->profile->pool;
	const struct module_files *files = bound->files;
	const struct elf_file *file = module_file(bound->module);
	const struct elf_file *richest =
		elf_richness(files->debug) > elf_richness(file) ? files->debug : file;
	const enum richness richness = elf_richness(richest);
	const char *name = profile_module_name(bound->path);
	const char *remedy =
		pool_format(pool, "%s%s%s", unnamed_remedy(bound),
			    file->build_id.size ? pool_format(pool, ". It must have build id %s",
							      hex_of(pool, file->build_id))
						: "",
			    file->build_id.size && !binder->search->debuginfod
				    ? ". If a server in DEBUGINFOD_URLS has it, add --debuginfod"
				    : "");
	struct gaps gaps;

	if (richness == RICH_IN_NOTHING)
		gaps.names =
			pool_format(pool,
				    "%s is stripped, so it names only the functions that it "
				    "exports, and no debug file with symbols was found. For the "
				    "others, %s.",
				    name, remedy);
	else
		gaps.names =
			pool_format(pool,
				    "No symbol in %s covers this code. If symbols were removed "
				    "from that file, give a copy that has them all with "
				    "--debug-dir DIR.",
				    richest->path);
	if (richness == RICH_IN_DWARF)
		gaps.lines =
			pool_format(pool,
				    "%s has debug data, but that gave no line for this code. If "
				    "you compile this part yourself, check that it gets -g too.",
				    richest->path);
	else if (richness == RICH_IN_SYMBOLS && bound->is_program)
		gaps.lines =
			pool_format(pool,
				    "%s has symbols, but no debug data. Build with -g, or give "
				    "its debug file with --debug-dir DIR.",
				    richest->path);
	else
		gaps.lines = pool_format(pool, "No debug data was found for %s. For its lines, %s.",
					 name, remedy);
	return gaps;
}

static struct gaps module_gaps(const struct binder *binder, const struct bound_module *bound)
{
	if (bound->is_region)
		return (struct gaps){
			"The kernel puts this code into the process. It has no file, so its "
			"functions are not told apart.",
			NO_FILE
		};
	if (!module_file(bound->module) || bound->files->verdict.identity == IDENTITY_MISMATCHED)
		return gaps_without_file(&binder->profile->pool, bound);
	return gaps_with_file(binder, bound);
}

void gaps_explain(const struct binder *binder)
{
	struct profile *profile = binder->profile;
	struct gaps *by_module = allocate(binder->modules.count, sizeof(*by_module));

	EACH (bound, binder->modules)
		by_module[(*bound)->index] = module_gaps(binder, *bound);
	EACH (mapping, profile->mappings) {
		const struct bound_module *bound =
			binder_module_of(binder, (uint32_t)(mapping - profile->mappings.at));
		const char *generated = mapping->gaps.names;

		if (strcmp(mapping->path, KERNEL_MODULE) == 0)
			mapping->gaps = kernel_gaps(profile, mapping);
		else if (bound)
			mapping->gaps = by_module[bound->index];
		else
			mapping->gaps.lines =
				NO_FILE; /* A JIT compiler's map has named all of it. */
		mapping->gaps.names = generated ? generated : mapping->gaps.names;
	}
	free(by_module);
}
