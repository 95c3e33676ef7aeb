/* A directory on the host that stands for the board's root, or for a part of it. */
#pragma once

#include "base/pool.h"
#include <stdbool.h>

struct listed_file {
	const char *directory, *name; /* The directory is inside the root. */
	struct listed_file *next;
};

struct identified_file {
	const char *path; /* On the host. */
	struct identified_file *next;
};

struct root {
	const char *path;
	bool for_debug;  /* The user named it as a directory of debug files. */
	bool shallow;    /* It was not named as a root, so its subdirectories are not searched. */
	bool is_sysroot; /* It may be a whole root file system. */
	bool listed, is_indexed;
	struct map files;       /* From the hash of a name without its version to a list. */
	struct map by_build_id; /* For contents.c. */
};

/* Returns the host's path for `path` inside the root. Absolute links and ".." are resolved inside
 * the root. If that finds nothing, links are followed as the host would, since people link to files
 * elsewhere on purpose. If there is no such file, the result is where it would be. */
const char *root_resolve(const struct root *root, const char *path, struct pool *pool);

/* `path` with no "." or "..", starting with a slash. ".." at the top stays there. */
const char *root_normalize(const char *path, struct pool *pool);

/* The files anywhere below the root that are named like `name`, whatever their versions. The
 * first call walks the whole root. */
const struct listed_file *root_files_like(struct root *root, const char *name, struct pool *pool);

/* Whether two file names differ at most in their versions, as libc-2.28.so and libc.so.6 do. */
bool root_names_alike(const char *a, const char *b);

/* Calls `visit` for each file and link below `top`, in order of name, up to a fixed number.
 * `directory` is below `top`, and lives in `pool`. */
void root_walk(const char *top, struct pool *pool,
	       void (*visit)(void *arg, const char *directory, const char *name), void *arg);
