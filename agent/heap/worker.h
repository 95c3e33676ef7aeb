/* Runs the heap profiler's slow work on the service thread, which has its own descriptors. */
#pragma once

#include "core/output.h"

/* How soon an idle service thread follows a drop of privileges. */
#define WORKER_PAUSE MS(100)

/* Runs on the service thread, without the lock. Returns the microseconds until its next turn, or
 * SERVICE_DONE when the thread is no longer needed. */
typedef uint32_t worker_tick(uint64_t now);

/* `commit` runs there too, after each turn that has no job, and before descriptors are closed. */
void worker_init(worker_tick *tick, void (*commit)(void));

/* Runs `job`, if there is one, and waits for it. For the guard's holder, unless the job leaves the
 * tables alone. False if it did not run. */
bool worker_run(void (*job)(void));

/* A job was left running, so the tables must never change again. */
bool worker_is_stuck(void);

/* Prints what the service thread has logged. For the program's threads. */
void worker_print(void);

void worker_after_fork(void);

/* Returns the folder that `path` is in, or a negative errno. It is held open, so that it survives
 * chroot, until a call with `anew`. For the service thread. */
int worker_folder(const char *path, bool anew);
