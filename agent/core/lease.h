/*
 * How crossprof-record ends a recording with no signal to the program. CROSSPROF_LEASE is the
 * absolute path of a file called `recording`, beside the directory that the profiles go to.
 * Recording lasts only while that exists, so it also ends if all is removed from the board.
 */
#pragma once

#include "core/environment.h"
#include "core/sys.h"
#include "core/text.h"

#define LEASE_VARIABLE "CROSSPROF_LEASE"

/* The path is a copy, since some programs overwrite their environment with a title. */
struct lease {
	char path[SYS_PATH_MAX];
};

/* Whether crossprof-record will fetch and remove the files, so that advice on reading them would
 * mislead. For use at load time. */
static inline bool lease_is_given(void)
{
	return environment_get(LEASE_VARIABLE);
}

/* For use at load time, on a zeroed one. */
static inline void lease_init(struct lease *lease)
{
	const char *given = environment_get(LEASE_VARIABLE);

	if (given)
		text_format(lease->path, sizeof(lease->path), "%s", given);
}

/* `output` is the profile's directory, if that is open. After chroot, only that
 * still leads to the file. */
static inline bool lease_has_ended(const struct lease *lease, int output)
{
	struct sys_file file;

	return *lease->path && sys_stat(SYS_CWD, lease->path, &file) &&
	       sys_stat(output, "../recording", &file);
}

/* Shortens a service thread's pause so that it checks a lease five times a second, on which
 * crossprof-record relies. */
static inline uint32_t lease_limit(const struct lease *lease, uint32_t pause)
{
	return *lease->path && pause > MS(200) ? MS(200) : pause;
}
