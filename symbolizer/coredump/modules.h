/* Finds the code that was mapped in a core's process, and what identifies each file. */
#pragma once

#include "base/pool.h"
#include "coredump/core.h"
#include "shared/records.h"

/* In rising order. */
typedef VECTOR(struct module_record) core_module_list;

/* `program` is the path of the user's PROGRAM, or null. It is read only if the core names no files.
 * The records point into the core and `pool`. */
void core_find_modules(const struct core *core, const char *program, struct pool *pool,
		       core_module_list *modules);
