/* Decides when a profile starts and stops, and what it is called: by the program's calls, the
 * environment, the toggle signal, the delay and the duration, and across fork.
 *
 * These are for the program's threads, and are signal-safe once control_load has run. */
#pragma once

#include <gperftools/profiler.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads the environment and acts on it. Only the first call does anything. */
void control_load(void);

/* Stops for good. */
void control_exit(void);

void control_after_fork(void);

bool control_start(const char *name, const struct ProfilerOptions *options);
void control_stop(void);
void control_flush(void);
void control_find_threads(void);

/* These take no lock. The name is as the program or the environment gave it. */
bool control_running(void);
const char *control_name(void);
uint64_t control_start_time(void);
