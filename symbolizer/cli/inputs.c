#include "cli/inputs.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/fetch.h"
#include "profile/finish.h"

static bool is_elf(const char *path)
{
	uint8_t start[SELFMAG];
	int fd = file_open_regular(path);
	bool found = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
		     elf_has_magic((struct bytes){ start, sizeof(start) });

	if (fd >= 0)
		close(fd);
	return found;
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
	bool read = false;

	if (!bundle_open(bundle, input.path, input.contents, &inputs->search, &inputs->notices,
			 err))
		return false;
	fail(err, "%s: the bundle holds no intact profile", input.path);
	EACH (profile, bundle->profiles) {
		input.contents = *profile;
		read |= ingest_profile(inputs->resolver.ingest, input, err);
	}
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
	return file_load(path, contents, err);
}

static bool read_profile(struct inputs *inputs, const struct input_options *options,
			 const char *path, bool is_base)
{
	struct file_contents contents = { 0 };
	struct error err;
	bool read = obtain(inputs, options, path, &contents, &err);
	const struct ingest_input input = { path, contents.bytes, &contents, is_base };

	progress_stage(&inputs->progress, "unwinding", "samples");
	read = read && read_contents(inputs, input, &err);
	if (read)
		*PUSH(inputs->profiles) = path;
	else
		notice(&inputs->notices, "%s", err.text);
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

static bool read_addresses(struct inputs *inputs, const char *path)
{
	byte_buffer text;
	struct error err;

	if (!file_read(path, &text, &err)) {
		notice(&inputs->notices, "%s", err.text);
		return false;
	}
	ingest_addresses(inputs->resolver.ingest, (struct bytes){ text.at, text.count },
			 mapping_of_program(inputs->search.program));
	RELEASE(text);
	return true;
}

static bool read_profiles(struct inputs *inputs, const struct input_options *options,
			  string_list profiles)
{
	bool read = false;

	EACH (path, profiles)
		read |= read_profile(inputs, options, *path, false);
	/* With a base missing, every figure would be wrong. */
	EACH (path, options->bases)
		read = read && read_profile(inputs, options, *path, true);
	return read;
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
	resolver_init(&inputs->resolver, &inputs->profile, &inputs->search, &inputs->notices,
		      &inputs->progress, options->ingest);
	search_set_up(&inputs->search, line, &inputs->notices);
	EACH (operand, operands) {
		if (is_elf(*operand))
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
	if (read)
		profile_finish(&inputs->profile);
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
