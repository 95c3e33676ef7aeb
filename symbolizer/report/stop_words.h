/* A crash or a backtrace in words, for every format. They state only what the file proves. All
 * results are from `pool` or constant, and hold text from the file, which a writer must escape. */
#pragma once

#include "report/stops.h"

/* Such as "Crash of app (pid 12) at 2024-05-01 12:00:00 UTC". */
const char *stop_title(const struct stop *stop, struct pool *pool);

/* The lines below the title: the cause, and then each further fact. The caller frees the list. */
string_list stop_findings(const struct profile *profile, const struct stop *stop,
			  struct pool *pool);

/* The line above one of the stop's traces, without its colon. */
const char *stop_heading(const struct profile *profile, const struct stop *stop,
			 const struct trace *trace, struct pool *pool);

/* "an unknown time" if it has none. */
const char *stop_time_text(const struct stop *stop, struct pool *pool);

/* Such as "12 crashes in 3 groups". */
const char *stops_summary(const struct stops *stops, struct pool *pool);

/* A sentence if its crashes are not known to be the same, or else null. */
const char *group_caveat(const struct stop_group *group);

/* The name of the system call that a thread is in, or null. */
const char *trace_system_call(const struct profile *profile, const struct trace *trace,
			      struct pool *pool);
