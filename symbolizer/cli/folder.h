/* Finds the profiles that a folder stands for. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

/* Profiles of different sorts do not add up, so a folder gives those of one sort. */
enum folder_sort {
	FOLDER_CPU,
	FOLDER_HEAP,
	FOLDER_LEAKS,
	FOLDER_BACKTRACES, /* Crash files and cores too. */
	FOLDER_CONVERTED,  /* profile.proto and --raw, which may have been made from the others. */
	FOLDER_BUNDLES,
	FOLDER_SORTS,
};

/* The sort of the file at `path`, or FOLDER_SORTS if it is no profile. */
enum folder_sort folder_sort_of(const char *path);

/* Lists the names in a folder that are not hidden, in natural order. They live in `pool`. Returns
 * false, with errno set, if it cannot be read. */
bool folder_list(const char *folder, struct pool *pool, string_list *names);

/*
 * Adds the paths of the folder's profiles of sort `*sort`. If it has none, it takes the first sort
 * that it does have, and stores that. A notice says what was left out. Fails if there is no
 * profile.
 */
bool folder_add_profiles(const char *folder, enum folder_sort *sort, struct pool *pool,
			 string_list *paths, struct notices *notices, struct error *err);
