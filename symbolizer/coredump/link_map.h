/* Names the modules of a core that lists no files, as those of qemu and of kernels before 3.7 do
 * not. The loader's own list in the process's memory stands in. */
#pragma once

#include "coredump/modules.h"

/* Turns the unnamed regions in `modules` that it can account for into files. */
void link_map_name_modules(const struct core *core, const char *program, struct pool *pool,
			   core_module_list *modules);
