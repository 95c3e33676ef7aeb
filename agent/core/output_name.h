/* Where the user asked for a profile to go. */
#pragma once

#include "core/sys.h"

/* A file name, and the working directory from when it was given. */
struct output_name {
	size_t name_at;
	bool add_pid;
	char path[SYS_PATH_MAX];
};

/* Leaves `add_pid` alone. */
void output_name_set(struct output_name *target, const char *name);
