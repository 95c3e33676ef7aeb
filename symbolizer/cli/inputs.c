#include "cli/inputs.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "profile/finish.h"

enum {
	FLAG_SYSROOT = -16,
	FLAG_PREFIX,
	FLAG_TOOLCHAIN,
	FLAG_ADD_LIB,
	FLAG_DEBUG_DIR,
	FLAG_DEBUGINFOD,
	FLAG_ACCEPT,
};

const struct flag search_flags[] = {
	{ "sysroot", "DIR", "a copy of the board's root, or a store (repeatable)", FLAG_SYSROOT,
	  0 },
	{ "lib-prefix", "DIR,...", "more folders that hold its libraries (repeatable)", FLAG_PREFIX,
	  0 },
	{ "toolchain", "PREFIX", "the libraries of the toolchain PREFIXgcc", FLAG_TOOLCHAIN, 0 },
	{ "tools", "PREFIX", "the same", FLAG_TOOLCHAIN, 0 },
	{ "add_lib", "FILE", "one library or debug file (repeatable)", FLAG_ADD_LIB, 0 },
	{ "debug-dir", "DIR", "a folder of separate debug files (repeatable)", FLAG_DEBUG_DIR, 0 },
	{ "debuginfod", NULL, "ask the servers in DEBUGINFOD_URLS for what is missing",
	  FLAG_DEBUGINFOD, 0 },
	{ "accept-mismatch", NULL, "use a file of another build, if there is no other", FLAG_ACCEPT,
	  0 },
};

const size_t search_flag_count = COUNT_OF(search_flags);

static void add_list(struct inputs *inputs, const char *list, char separator, enum root_kind kind)
{
	string_list paths = { 0 };

	split_into(&inputs->search.pool, list ? list : "", separator, &paths);
	EACH (path, paths)
		search_add_root(&inputs->search, *path, kind, &inputs->notices);
	RELEASE(paths);
}

static bool check_binary(struct inputs *inputs, const char *path)
{
	struct error err;
	struct elf_file *file = elf_file_open(path, &err);

	if (!file)
		notice(&inputs->notices, "%s: %s, so it is not used", path, err.text);
	elf_file_close(file);
	return file;
}

static void apply_flag(struct inputs *inputs, const struct given_flag *given)
{
	struct search *search = &inputs->search;
	string_list tools = { 0 };

	switch (given->flag->id) {
	case FLAG_SYSROOT:
		search_add_root(search, given->value, ROOT_SYSROOT, &inputs->notices);
		break;
	case FLAG_PREFIX:
		add_list(inputs, given->value, ',', ROOT_PREFIX);
		break;
	case FLAG_TOOLCHAIN:
		split_into(&search->pool, given->value, ',', &tools);
		EACH (tool, tools)
			search_add_toolchain(search, *tool, &inputs->notices);
		RELEASE(tools);
		break;
	case FLAG_ADD_LIB:
		if (check_binary(inputs, given->value))
			*PUSH(search->files) = given->value;
		break;
	case FLAG_DEBUG_DIR:
		search_add_root(search, given->value, ROOT_DEBUG, &inputs->notices);
		break;
	default:
		search->debuginfod |= given->flag->id == FLAG_DEBUGINFOD;
		search->accept_mismatch |= given->flag->id == FLAG_ACCEPT;
	}
}

static void set_up_search(struct inputs *inputs, const struct command_line *line)
{
	/* By kind, so that a prefix can lie inside a sysroot that comes after it on the line. */
	for (int id = FLAG_SYSROOT; id <= FLAG_ACCEPT; id++) {
		EACH (given, line->flags)
			if (given->flag->id == id)
				apply_flag(inputs, given);
		if (id == FLAG_SYSROOT)
			add_list(inputs, getenv("CROSSPROF_SYSROOT"), ':', ROOT_SYSROOT);
	}
	add_list(inputs, getenv("PPROF_BINARY_PATH"), ':', ROOT_NEARBY);
}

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

	if (!check_binary(inputs, path))
		return;
	if (search->program)
		*PUSH(search->files) = path;
	else
		search->program = path;
	search_add_root(search, path_directory(&search->pool, path), ROOT_NEARBY, &inputs->notices);
}

static bool read_contents(struct inputs *inputs, const char *path, struct bytes contents,
			  struct error *err)
{
	if (!bundle_has_magic(contents))
		return resolver_read(&inputs->resolver, path, contents, err);

	struct bundle *bundle = PUSH(inputs->bundles);
	bool read = false;

	if (!bundle_open(bundle, path, contents, &inputs->search, &inputs->notices, err))
		return false;
	fail(err, "%s: the bundle holds no whole profile", path);
	EACH (profile, bundle->profiles)
		read |= resolver_read(&inputs->resolver, path, *profile, err);
	return read;
}

static void read_profile(struct inputs *inputs, const char *path)
{
	byte_buffer contents;
	struct error err;

	if (!inputs->search.program)
		search_add_root(&inputs->search, path_directory(&inputs->search.pool, path),
				ROOT_NEARBY, &inputs->notices);
	if (file_read(path, &contents, &err) &&
	    read_contents(inputs, path, (struct bytes){ contents.at, contents.count }, &err))
		*PUSH(inputs->profiles) = path;
	else
		notice(&inputs->notices, "%s", err.text);
	RELEASE(contents);
}

bool inputs_load(struct inputs *inputs, const struct command_line *line, string_list operands)
{
	string_list profiles = { 0 };
	struct rlimit open_files;

	/* Each module, debug file and .dwo stays open, and a large program has thousands. */
	if (getrlimit(RLIMIT_NOFILE, &open_files) == 0)
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ open_files.rlim_max, open_files.rlim_max });
	inputs->resolver = (struct resolver){ .profile = &inputs->profile,
					      .search = &inputs->search,
					      .notices = &inputs->notices };
	set_up_search(inputs, line);
	EACH (operand, operands) {
		if (is_elf(*operand))
			add_binary(inputs, *operand);
		else
			*PUSH(profiles) = *operand;
	}
	if (!profiles.count)
		notice(&inputs->notices,
		       "%s: this is an ELF file, not a CPU profile. Name the profile after it",
		       operands.at[operands.count - 1]);
	EACH (path, profiles)
		read_profile(inputs, *path);
	RELEASE(profiles);
	if (inputs->profiles.count)
		profile_finish(&inputs->profile);
	return inputs->profiles.count;
}

void inputs_close_files(struct inputs *inputs)
{
	resolver_deinit(&inputs->resolver);
	EACH (bundle, inputs->bundles)
		bundle_close(bundle);
	RELEASE(inputs->bundles);
}

void inputs_deinit(struct inputs *inputs)
{
	inputs_close_files(inputs);
	RELEASE(inputs->profiles);
	profile_deinit(&inputs->profile);
	search_deinit(&inputs->search);
}
