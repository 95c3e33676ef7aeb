/* The agent's own thread, which does all slow work, so that the program's threads do none.
 *
 * It is a kernel thread that libc knows nothing of: a single-threaded program keeps libc's
 * single-threaded fast paths and fork rules. So code that runs on it must not call libc. It has
 * a descriptor table of its own, which the program can neither see, close nor inherit, and it
 * blocks every signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Runs on the service thread, with a caller's request or with 0 when its time has come. Returns
 * the microseconds until it wants to run again, or SERVICE_DONE to end the thread. */
typedef uint32_t service_step(int request);

#define SERVICE_DONE UINT32_MAX

/* Brackets each entry from the program: blocks signals and excludes other callers. Leaving
 * prints the log. Signal-safe. */
uint64_t service_enter(void);
void service_leave(uint64_t entered);

/* Hands the positive `request` to `step`, starting the thread if need be, and waits until it is
 * served. False if the thread cannot start, or makes no progress for ten seconds. */
bool service_call(service_step *step, int request);

/* Whether this process has the thread. A child made by vfork or a raw clone does not. */
bool service_alive(void);

/* Makes the thread take a step now. Signal-safe. */
void service_wake(void);

/* Tells waiting callers that a long step is still advancing. */
void service_progress(void);

int service_tid(void);

/* Forgets the parent's thread. */
void service_after_fork(void);
