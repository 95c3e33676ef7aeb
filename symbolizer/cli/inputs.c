#include "cli/inputs.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "cli/fetch.h"
#include "cli/siblings.h"
#include "cli/sniff.h"
#include "perf/perf.h"
#include "profile/heap_name.h"
#include "profile/heap_text.h"
#include "profile/kernel_file.h"
#include "resolve/memory_accounts.h"

static bool is_binary(const char *path)
{
	uint8_t buffer[sizeof(Elf64_Ehdr)];
	const int fd = file_open_regular(path);
	const ssize_t size = fd >= 0 ? read(fd, buffer, sizeof(buffer)) : 0;
	const struct bytes start = { buffer, (size_t)MAX(size, 0) };

	if (fd >= 0)
		close(fd);
	return elf_has_magic(start) && !sniff_has_backtraces(start);
}

static void add_binary(struct inputs *inputs, const char *path)
{
	struct search *search = &inputs->search;

	if (!search_check_binary(path, &inputs->notices))
		return;
	if (search->program)
		*PUSH(search->files) = path;
	else
		search->program = path;
	search_add_root(search, path_directory(&search->pool, path), ROOT_NEARBY, &inputs->notices);
}

static bool read_contents(struct inputs *inputs, struct ingest_input input, struct error *err)
{
	if (!bundle_has_magic(input.contents))
		return ingest_profile(inputs->resolver.ingest, input, err);

	struct bundle *bundle = PUSH(inputs->bundles);
	const char *path = input.path;
	struct kernel_file kallsyms = { 0 };
	bool read = false;

	if (!bundle_open(bundle, input.path, input.contents, &inputs->search, &inputs->notices,
			 err))
		return false;
	if (bundle->kallsyms.size &&
	    kernel_file_parse(&kallsyms, path, bundle->kallsyms, &inputs->notices, err))
		input.kallsyms = &kallsyms;
	else if (bundle->kallsyms.size)
		notice(&inputs->notices, "%s", err->text);
	fail(err, "%s: the bundle holds no intact profile", input.path);
	input.modified = 0;
	EACH (profile, bundle->profiles) {
		input.name = pool_format(&inputs->search.pool, "%s:%s", path,
					 bundle->names.at[profile - bundle->profiles.at]);
		/* Other tools' dumps are put in order by their names, and a crash is known by its.
		 */
		input.path = heap_has_magic(*profile) || sniff_has_backtraces(*profile) ? input.name
											: path;
		input.contents = *profile;
		if (ingest_profile(inputs->resolver.ingest, input, err))
			read = true;
		else
			inputs->left_out = input.name;
	}
	kernel_file_deinit(&kallsyms);
	return read;
}

static bool obtain(struct inputs *inputs, const struct input_options *options, const char *path,
		   struct file_contents *contents, struct error *err)
{
	if (options->timeout && fetch_applies(path)) {
		byte_buffer fetched;

		progress_stage(&inputs->progress, "waiting for the remote profile", NULL);

		bool whole = fetch_profile(path, options->seconds, options->timeout, &fetched,
					   &inputs->notices, err);

		*contents = (struct file_contents){ { fetched.at, fetched.count }, false };
		return whole;
	}
	if (!inputs->search.program)
		search_add_root(&inputs->search, path_directory(&inputs->search.pool, path),
				ROOT_NEARBY, &inputs->notices);
	progress_stage(&inputs->progress, "reading", NULL);
	return file_load_spooling(path, perf_has_magic, contents, err);
}

static int64_t modified(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_mtime : 0;
}

static void mention_clean_check(struct inputs *inputs)
{
	notice(&inputs->notices,
	       "a leak check that finds no leaks writes no file, but neither does "
	       "one that never ran. Look for 'No leaks found' in the program's "
	       "standard error");
}

static bool read_profile(struct inputs *inputs, const struct input_options *options,
			 const char *path, bool is_base)
{
	struct file_contents contents = { 0 };
	struct error err;
	bool read = obtain(inputs, options, path, &contents, &err);
	const struct ingest_input input = { .path = path,
					    .contents = contents.bytes,
					    .file = &contents,
					    .modified = modified(path),
					    .is_base = is_base,
					    .fixed_program = &inputs->fixed_program };

	progress_stage(&inputs->progress, "unwinding", "samples");
	read = read && read_contents(inputs, input, &err);
	if (read) {
		*PUSH(inputs->profiles) = path;
	} else {
		inputs->left_out = path;
		notice(&inputs->notices, "%s", err.text);
		if (heap_name_is_leak_check(path) && access(path, F_OK) != 0)
			mention_clean_check(inputs);
	}
	file_unload(&contents);
	return read;
}

/* A mapping of the program's code at its link-time address, with the fingerprint of that file. */
static struct mapping mapping_of_program(const char *path)
{
	struct error err;
	struct elf_file *file = path ? elf_file_open(path, &err) : NULL;
	const struct segment *code = file ? identity_segment(file, 0, UINT64_MAX) : NULL;
	struct mapping mapping = { 0 };

	if (code) {
		mapping = (struct mapping){ .start = code->vaddr,
					    .end = code->vaddr + code->memory_size,
					    .offset = code->offset,
					    .path = path,
					    .is_program = true };
		mapping.has_fingerprint = identity_fingerprint(file, code, &mapping.fingerprint);
	}
	elf_file_close(file);
	return mapping;
}

/* The mapping that a loader would make of a program that is not position-independent. It has no
 * fingerprint, as nothing proves that this is the program that ran. */
static struct mapping mapping_of_fixed_program(const char *path)
{
	const uint64_t page = 4096;
	struct error err;
	struct elf_file *file = path ? elf_file_open(path, &err) : NULL;
	const struct segment *code =
		file && file->type == ET_EXEC ? identity_segment(file, 0, UINT64_MAX) : NULL;
	struct mapping mapping = { 0 };

	if (code)
		mapping =
			(struct mapping){ .start = code->vaddr & -page,
					  .end = (code->vaddr + code->file_size + page - 1) & -page,
					  .offset = code->offset & -page,
					  .path = path,
					  .is_program = true };
	elf_file_close(file);
	return mapping;
}

static bool read_addresses(struct inputs *inputs, const char *path)
{
	byte_buffer text;
	struct error err;

	if (!file_read(path, &text, &err) ||
	    !text_check_encoding(path, (struct bytes){ text.at, text.count }, &err)) {
		notice(&inputs->notices, "%s", err.text);
		RELEASE(text);
		return false;
	}
	ingest_addresses(inputs->resolver.ingest, (struct bytes){ text.at, text.count },
			 mapping_of_program(inputs->search.program));
	RELEASE(text);
	return true;
}

/* Returns false if the file is in the set already. */
static bool is_new_file(struct map *files, const char *path)
{
	struct stat status;

	return stat(path, &status) != 0 || map_add(files, status.st_dev, status.st_ino);
}

/* Lists the files that `operands` name, and then those in the folders among them. A file that is
 * reached in two ways, as through a link, counts once. Returns false if a folder gave nothing. */
static bool list_files(struct inputs *inputs, string_list operands, enum folder_sort *sort,
		       string_list *files)
{
	string_list members = { 0 };
	struct map seen = { 0 };
	bool all_gave = true;
	struct error err;

	EACH (path, operands) {
		if (!is_directory(*path)) {
			is_new_file(&seen, *path);
			*PUSH(*files) = *path;
		} else if (!folder_add_profiles(*path, sort, &inputs->search.pool, &members,
						&inputs->notices, &err)) {
			notice(&inputs->notices, "%s", err.text);
			if (*sort == FOLDER_LEAKS)
				mention_clean_check(inputs);
			inputs->left_out = *path;
			all_gave = false;
		}
	}
	EACH (path, members)
		if (is_new_file(&seen, *path))
			*PUSH(*files) = *path;
	RELEASE(members);
	map_deinit(&seen);
	return all_gave;
}

/* A file that was named decides what a folder adds to it. Otherwise the flags do. */
static enum folder_sort sort_wanted(const struct input_options *options, string_list operands)
{
	const char *value = options->ingest.value_name;
	bool has_folder = false;

	EACH (path, operands)
		has_folder |= is_directory(*path);
	EACH (path, options->bases)
		has_folder |= is_directory(*path);
	EACH (path, operands) {
		const enum folder_sort sort = has_folder ? folder_sort_of(*path) : FOLDER_SORTS;

		if (sort != FOLDER_SORTS)
			return sort;
	}
	for (size_t i = 0; value && options->sort == FOLDER_CPU && i < kind_heap.type_count; i++)
		if (strcmp(value, kind_heap.types[i].name) == 0)
			return FOLDER_HEAP;
	return options->at_peak ? FOLDER_HEAP : options->sort;
}

static bool read_profiles(struct inputs *inputs, const struct input_options *options,
			  string_list operands)
{
	enum folder_sort sort = sort_wanted(options, operands);
	string_list files = { 0 }, bases = { 0 }, named = { 0 };
	bool read = false;

	inputs->fixed_program = mapping_of_fixed_program(inputs->search.program);
	list_files(inputs, operands, &sort, &files);
	EACH (path, files)
		read |= read_profile(inputs, options, *path, false);
	/* With a base missing, every figure would be wrong. */
	read = read && list_files(inputs, options->bases, &sort, &bases);
	EACH (path, bases)
		read = read && read_profile(inputs, options, *path, true);
	EACH (path, operands)
		if (!is_directory(*path) && strcmp(*path, "-") != 0 && access(*path, F_OK) == 0)
			*PUSH(named) = *path;
	EACH (path, bases)
		*PUSH(files) = *path;
	if (read)
		siblings_mention(named, files, &inputs->notices);
	RELEASE(files);
	RELEASE(bases);
	RELEASE(named);
	return read;
}

/* jemalloc writes zeros for the blocks that were ever allocated, unless it is told to count them.
 */
static void explain_missing_value(struct inputs *inputs, const char *value)
{
	const struct profile *profile = &inputs->profile;
	const size_t type = profile_type(profile, value);
	bool has_live = false;

	if (!profile->kind.is_allocations ||
	    (type != HEAP_ALLOC_OBJECTS && type != HEAP_ALLOC_SPACE))
		return;
	EACH (sample, profile->samples) {
		if (sample->values[type])
			return;
		has_live |= sample->values[HEAP_INUSE_SPACE] != 0;
	}
	if (has_live)
		notice(&inputs->notices,
		       "there is no %s: the profile counts only the blocks in use. jemalloc counts "
		       "the others with prof_accum:true in MALLOC_CONF",
		       profile->kind.types[type].name);
}

bool inputs_load(struct inputs *inputs, const struct command_line *line, string_list operands,
		 const struct input_options *options)
{
	string_list profiles = { 0 };
	struct rlimit open_files;

	/* Each module, debug file and .dwo stays open, and a large program has thousands. */
	if (getrlimit(RLIMIT_NOFILE, &open_files) == 0)
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ open_files.rlim_max, open_files.rlim_max });
	inputs->profile.keeping = options->keeping;
	inputs->profile.wants_history = options->wants_history;
	inputs->profile.wants_peak = options->at_peak;
	inputs->profile.wants_runs = options->bases.count;
	resolver_init(&inputs->resolver, &inputs->profile, &inputs->search, &inputs->notices,
		      &inputs->progress, options->ingest);
	search_set_up(&inputs->search, line, &inputs->notices);
	EACH (operand, operands) {
		if (is_binary(*operand))
			add_binary(inputs, *operand);
		else
			*PUSH(profiles) = *operand;
	}
	if (!profiles.count && !options->reads_addresses)
		notice(&inputs->notices,
		       "%s: this is an ELF file, not a profile. Name the profile after it",
		       operands.at[operands.count - 1]);

	bool read = options->reads_addresses
			    ? read_addresses(inputs, profiles.count ? *profiles.at : "-")
			    : read_profiles(inputs, options, profiles);

	RELEASE(profiles);
	if (read) {
		ingest_finish(inputs->resolver.ingest, &inputs->resolver.wait_health);
		explain_missing_value(inputs, options->ingest.value_name);
		read = !options->at_peak ||
		       memory_accounts_require_peak(&inputs->profile, &inputs->notices);
	}
	progress_stop(&inputs->progress);
	return read;
}

void inputs_deinit(struct inputs *inputs)
{
	resolver_deinit(&inputs->resolver);
	EACH (bundle, inputs->bundles)
		bundle_close(bundle);
	RELEASE(inputs->bundles);
	RELEASE(inputs->profiles);
	profile_deinit(&inputs->profile);
	search_deinit(&inputs->search);
}
