/* Where the user asked for a profile to go. */
#pragma once

#include "core/sys.h"

/* A file name, and the working directory from when it was given. */
struct output_name {
	size_t name_at; /* Where the name as given begins in `path`. */
	bool add_pid;
	char path[SYS_PATH_MAX];
};

void output_name_init(struct output_name *name, const char *given, bool add_pid);
