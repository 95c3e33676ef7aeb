/* Where to look for the board's files. A zeroed `struct search` is empty. */
#pragma once

#include "base/error.h"
#include "sysroot/root.h"

struct search {
	const char *program;
	string_list files; /* Single files, each of which may be any module or debug file. */
	/* From one of those to the only board path that it stands for, as the pool's strings. */
	struct map board_paths;
	VECTOR(struct root) roots;
	bool accept_mismatch, debuginfod;
	struct pool pool;
};

/* The directory that shows a root to be a store, as `crossprof-sysroot index` makes them. */
#define STORE_BY_NAME "by-name"

enum root_kind {
	ROOT_SYSROOT,
	ROOT_PREFIX, /* May also be a directory inside an earlier root. */
	ROOT_DEBUG,
	ROOT_NEARBY, /* Our own guess. It is shallow, and need not exist. */
};

void search_add_root(struct search *search, const char *path, enum root_kind kind,
		     struct notices *notices);

/* Adds the libraries of the toolchain whose programs start with `prefix`, without running any. */
void search_add_toolchain(struct search *search, const char *prefix, struct notices *notices);

/* Lists the files that match `pattern` in each triplet's agent that came with this program. */
void search_list_agents(struct search *search, const char *pattern, string_list *out);

void search_deinit(struct search *search);
