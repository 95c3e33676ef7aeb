/* How long each thread was running, runnable and blocked. */
#pragma once

#include "report/report.h"

typedef VECTOR(const struct thread_times *) thread_times_list;

/* Those that --thread and --process keep, without the base's. The ones that wanted a CPU for
 * longest come first. The caller frees the list. */
thread_times_list thread_times_rank(const struct view *view);

/* Negative if the parts add up to more than the whole, as estimates can. */
static inline int64_t thread_times_unaccounted(const struct thread_times *times)
{
	return (int64_t)(times->elapsed_us - times->running_us - times->runnable_us -
			 times->blocked_us);
}

/* Unless `most` is 0, the threads after that many share one row. Prints nothing if there are none.
 */
void thread_times_print(FILE *out, const struct report *report, size_t most);
