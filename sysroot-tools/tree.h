/* Writes into a directory by paths that came from a profile or a binary. Nothing lands outside it:
 * ".." stops at its top, and no link inside it is followed. Files appear whole or not at all. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

/* Creates any missing directories, `top` included, and replaces what is at `path`. */
bool tree_put_file(const char *top, const char *path, struct bytes contents, struct error *err);

/* Does nothing if a regular file is already at `path`. */
bool tree_put_link(const char *top, const char *path, const char *target, struct error *err);

/* .build-id/ab/cdef and then `suffix`. The id has at least two bytes. */
const char *tree_build_id_path(struct pool *pool, struct bytes build_id, const char *suffix);
