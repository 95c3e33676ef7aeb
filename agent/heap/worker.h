/* Runs the heap profiler's slow work on the service thread, which has its own descriptors. */
#pragma once

#include "core/output.h"
#include "heap/speed.h"

/* How soon a service thread with no work follows a busy program's drop of privileges. */
#define WORKER_PAUSE MS(100)

/* Runs on the service thread, without the lock. Returns the microseconds until its next turn, or
 * SERVICE_DONE when the thread is no longer needed. */
typedef uint32_t worker_tick(uint64_t now);

/* `commit` runs there too, after each turn that has no job, and before descriptors are closed. */
void worker_init(worker_tick *tick, void (*commit)(void));

/* Gets a copy of its caller's argument, and may store its results there. */
typedef void worker_job(void *argument);

#define WORKER_MAX_ARGUMENT 144

/* Runs `job` on the service thread, and waits for it. The caller must hold the lock, unless the job
 * has no argument and leaves the tables alone. Returns false if the job did not run, or if the
 * caller gave up waiting for it.
 *
 * In that last case the job goes on after its caller has returned. So it works on a copy of
 * `*argument`, which is copied back only on success, and which must not point into the caller's
 * stack or to memory that the program owns. */
bool worker_run_sized(worker_job *job, void *argument, size_t size);

#define worker_run(job, argument)                                                                  \
	({                                                                                         \
		_Static_assert(sizeof(*(argument)) <= WORKER_MAX_ARGUMENT, "it must fit");         \
		worker_run_sized(job, argument, sizeof(*(argument)));                              \
	})

static inline bool worker_run_plain(worker_job *job)
{
	return worker_run_sized(job, NULL, 0);
}

/* Makes the thread take a turn with no job, which starts or ends it as the tick decides. */
static inline bool worker_take_turn(void)
{
	return worker_run_plain(NULL);
}

/* A job was left running, so the tables must never change again. */
static INLINE bool worker_is_stuck(void)
{
	extern bool worker_stuck INTERNAL;

	return worker_stuck;
}

/* Prints what the service thread has logged. For the program's threads. */
void worker_print(void);

/* Gives back the part of its stack that earlier work has touched. For a job. */
void worker_trim_stack(void);

void worker_after_fork(void);

/* Returns the directory that `path` is in, or a negative errno. It is held open, so that it
 * survives chroot, until a call with `anew`. For the service thread. */
int worker_directory(const char *path, bool anew);

/* That directory if it is open, or else SYS_CWD. */
int worker_held_directory(void);
