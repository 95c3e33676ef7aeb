/* Keeps apart the offsets and addresses of different builds, which have nothing to do with each
 * other. Functions that have names need none of this: they compare across builds. */
#pragma once

#include "resolve/functions.h"
#include "sysroot/locate.h"

/* A text that is equal for equal builds, and is from `pool`: the build id, else the fingerprint of
 * the code, else a hash of how the file was mapped. */
const char *builds_identify(const struct mapping *mapping, const struct module_files *files,
			    struct pool *pool);

/* Adds the unnamed function called `address`, such as app+0x564, of the build of `location`. */
uint32_t builds_add_unnamed(struct functions *functions, const char *address,
			    const struct location *location);

/* If the profile that gave `frame` had no name for it, returns its address, and sets the location's
 * build. Otherwise returns null. */
const char *builds_read_unnamed(struct profile *profile, struct location *location,
				const struct given_frame *frame);

/* Adds its build to each unnamed function's name, where its module has several. Call it before
 * functions_finish(). */
void builds_mark_functions(struct functions *functions, struct notices *notices);

/* Sets `build_mark` where it is needed. Call it after functions_finish(). */
void builds_mark_locations(struct profile *profile);
