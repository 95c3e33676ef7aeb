/* The agent's own thread, which does all slow work, so that the program's threads do none.
 *
 * It is a kernel thread that libc knows nothing of: a single-threaded program keeps libc's
 * single-threaded fast paths and fork rules. So code that runs on it must not call libc. It has
 * a descriptor table of its own, which the program can neither see, close nor inherit, and it
 * blocks every signal. */
#pragma once

#include "core/service_wait.h"

/* Once, at load time. */
void service_init(void);

/* Brackets each entry from the program: blocks signals and excludes other callers. Leaving
 * prints the log. Signal-safe. */
void service_enter(void);
void service_leave(void);

/* Hands the positive `request` to `step`, starting the thread if need be, and waits until it is
 * served. Meanwhile the thread has the caller's priority, if that is higher. False if the thread
 * cannot start, or makes no progress for ten seconds. */
bool service_call(service_step *step, int request);

/* If thread `tid` is between service_enter and service_leave, sets `*mask` to the signals that it
 * had blocked before, and returns true. */
bool service_caller_mask(int tid, uint64_t *mask);

/* For a step. The pause that it returns is halved that many times, and ends early if `has_news` is
 * true between two of its parts. */
void service_glance(bool (*has_news)(void), unsigned halvings);

/* Whether real-time threads kept the thread from taking this step on time. For the steps. */
bool service_was_starved(void);

/* Whether it has a real-time policy that it could not give up. For the steps. */
bool service_is_real_time(void);

/* Whether the process's first thread has started it. It has the thread pointer of its starter. */
bool service_is_first_threads(void);

/* Whether this process has the thread. A child made by vfork or a raw clone does not. */
bool service_alive(void);

/* Makes the thread take a step now. Signal-safe. */
void service_wake(void);

/* 0 if there is no thread, as in a threadless process: see emulation.h. */
int service_tid(void);

#define SERVICE_STACK_SIZE (64 * 1024)

/* The lowest address of the stack that the steps run on. */
const void *service_stack(void);

/* The CPU time that the service has used, in microseconds. For its steps. */
uint64_t service_cpu_time(void);
void service_add_cpu_time(uint32_t microseconds);

/* Both are for service_fork.c. The second forgets the parent's thread and callers in a child. */
struct mailbox *service_mailbox(void);
void service_reset(void);
