/* CROSSPROF_STOP names a file whose appearance ends a recording, with no signal to the program. */
#pragma once

#include "core/environment.h"
#include "core/sys.h"
#include "core/text.h"

#define STOP_VARIABLE "CROSSPROF_STOP"

/* The path is a copy, since some programs overwrite their environment with a title. */
struct stop_file {
	char path[SYS_PATH_MAX];
};

/* For use at load time, on a zeroed one. */
static inline void stop_file_init(struct stop_file *stop)
{
	const char *given = environment_get(STOP_VARIABLE);

	if (given)
		text_format(stop->path, sizeof(stop->path), "%s", given);
}

/* A process that cannot see the file, as after chroot, keeps recording. */
static inline bool stop_file_exists(const struct stop_file *stop)
{
	struct sys_file file;

	return *stop->path && !sys_stat(SYS_CWD, stop->path, &file);
}
