#include "cli/search_flags.h"

#include "base/text.h"
#include "elf/file.h"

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
	{ "lib-prefix", "DIR,...", "more directories that hold its libraries (repeatable)",
	  FLAG_PREFIX, 0 },
	{ "toolchain", "PREFIX", "the libraries of the toolchain PREFIXgcc", FLAG_TOOLCHAIN, 0 },
	{ "tools", "PREFIX", "the same", FLAG_TOOLCHAIN, 0 },
	{ "add_lib", "FILE", "one library or debug file (repeatable)", FLAG_ADD_LIB, 0 },
	{ "debug-dir", "DIR", "a directory of separate debug files (repeatable)", FLAG_DEBUG_DIR,
	  0 },
	{ "debuginfod", NULL, "ask the servers in DEBUGINFOD_URLS for what is missing",
	  FLAG_DEBUGINFOD, 0 },
	{ "accept-mismatch", NULL, "use a file of another build, if there is no other", FLAG_ACCEPT,
	  0 },
};

const size_t search_flag_count = COUNT_OF(search_flags);

static void add_list(struct search *search, const char *list, char separator, enum root_kind kind,
		     struct notices *notices)
{
	string_list paths = { 0 };

	split_into(&search->pool, list ? list : "", separator, &paths);
	EACH (path, paths)
		search_add_root(search, *path, kind, notices);
	RELEASE(paths);
}

bool search_check_binary(const char *path, struct notices *notices)
{
	struct error err;
	struct elf_file *file = elf_file_open(path, &err);

	if (!file)
		notice(notices, "%s: %s, so it is not used", path, err.text);
	elf_file_close(file);
	return file;
}

static void apply_flag(struct search *search, const struct given_flag *given,
		       struct notices *notices)
{
	string_list tools = { 0 };

	switch (given->flag->id) {
	case FLAG_SYSROOT:
		search_add_root(search, given->value, ROOT_SYSROOT, notices);
		break;
	case FLAG_PREFIX:
		add_list(search, given->value, ',', ROOT_PREFIX, notices);
		break;
	case FLAG_TOOLCHAIN:
		split_into(&search->pool, given->value, ',', &tools);
		EACH (tool, tools)
			search_add_toolchain(search, *tool, notices);
		RELEASE(tools);
		break;
	case FLAG_ADD_LIB:
		if (search_check_binary(given->value, notices))
			*PUSH(search->files) = given->value;
		break;
	case FLAG_DEBUG_DIR:
		search_add_root(search, given->value, ROOT_DEBUG, notices);
		break;
	default:
		search->debuginfod |= given->flag->id == FLAG_DEBUGINFOD;
		search->accept_mismatch |= given->flag->id == FLAG_ACCEPT;
	}
}

void search_set_up(struct search *search, const struct command_line *line, struct notices *notices)
{
	/*
	 * Flags are applied by kind, so that a prefix can lie inside a sysroot that is named after
	 * it.
	 */
	for (int id = FLAG_SYSROOT; id <= FLAG_ACCEPT; id++) {
		EACH (given, line->flags)
			if (given->flag->id == id)
				apply_flag(search, given, notices);
		if (id == FLAG_SYSROOT)
			add_list(search, getenv("CROSSPROF_SYSROOT"), ':', ROOT_SYSROOT, notices);
	}
	add_list(search, getenv("PPROF_BINARY_PATH"), ':', ROOT_NEARBY, notices);
}
