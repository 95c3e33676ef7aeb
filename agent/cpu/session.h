/* One CPU profile, from its start to its stop. For the service thread. */
#pragma once

#include <gperftools/profiler.h>

#include "cpu/settings.h"

struct session_plan {
	const char *path; /* Copied. */
	struct ProfilerOptions options;
	/* The name came from the environment. If another process is writing that file, the pid is
	 * added. If the file cannot be made, sampling still starts, so that the signal handler can
	 * print the reason. */
	bool automatic;
	bool resume, deferred; /* See struct recorder_options. */
};

/* Logs why, if it fails. `settings` must last until the stop. */
bool session_start(const struct settings *settings, const struct session_plan *plan);

/* Does the routine work, and returns the microseconds until it is due again. SERVICE_DONE means
 * that the session has failed, and wants to be stopped. With `urgent`, it looks for new threads
 * whatever that costs. It may leave the alarm set, which the next step must first clear. */
uint32_t session_tick(uint64_t now, bool urgent);

void session_flush(void);

void session_stop(void);
