/* A status line on the terminal, shown once the work has taken a second. Every function accepts a
 * null `progress`, and does nothing unless standard error is a terminal. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is stopped. */
struct progress {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	bool running, stopping;
	char stage[48];
	const char *unit;
	_Atomic uint64_t count;
};

/* Names the present stage, and starts the display if need be. `unit` says what progress_count()
 * counts, or is null. */
void progress_stage(struct progress *progress, const char *stage, const char *unit);

static inline void progress_count(struct progress *progress, uint64_t count)
{
	if (progress)
		atomic_store_explicit(&progress->count, count, memory_order_relaxed);
}

/* Wipes the line. Call it before anything else is printed. */
void progress_stop(struct progress *progress);
