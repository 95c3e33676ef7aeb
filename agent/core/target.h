/* Where the user asked for a profile to go. */
#pragma once

#include "core/sys.h"

/* A file name, and the working directory from when it was given. */
struct target {
	size_t name_at;
	bool add_pid;
	char path[SYS_PATH_MAX];
};

/* Leaves `add_pid` alone. */
void target_set(struct target *target, const char *name);
