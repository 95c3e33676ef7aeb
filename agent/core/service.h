/* The agent's own thread, which does all slow work, so that the program's threads do none.
 *
 * It is a kernel thread that libc knows nothing of: a single-threaded program keeps libc's
 * single-threaded fast paths and fork rules. So code that runs on it must not call libc. It has
 * a descriptor table of its own, which the program can neither see, close nor inherit, and it
 * blocks every signal.
 *
 * qemu-user 7 aborts a forked child that starts a thread, if the parent had several. So there, the
 * thread leaves for the moment of a fork. If the program has threads of its own, its child can
 * have none, and takes the steps itself, in the signal handler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Runs on the service thread, with a caller's request or with 0 when its time has come. Returns
 * the microseconds until it wants to run again, or SERVICE_DONE to end the thread. */
typedef uint32_t service_step(int request);

#define SERVICE_DONE UINT32_MAX

/* The request to close every descriptor and return SERVICE_DONE. The next step opens them anew. */
#define SERVICE_SUSPEND INT32_MAX

/* Once, at load time. */
void service_init(void);

/* Brackets each entry from the program: blocks signals and excludes other callers. Leaving
 * prints the log. Signal-safe. */
uint64_t service_enter(void);
void service_leave(uint64_t entered);

/* Hands the positive `request` to `step`, starting the thread if need be, and waits until it is
 * served. Meanwhile the thread has the caller's priority, if that is higher. False if the thread
 * cannot start, or makes no progress for ten seconds. */
bool service_call(service_step *step, int request);

/* These bracket the calls at exit. Those give up after less than a second with no progress, and
 * keep a real-time caller from losing its processor to a peer that never yields. */
void service_begin_exit(void);
void service_end_exit(void);

/* How long the exit has been waiting, in microseconds, or 0. For the steps. */
uint64_t service_exit_delay(void);

/* The part of that in which it has kept its processor busy. */
uint32_t service_exit_spin(void);

/* Brackets work that an exit waits for as patiently as any other caller. For the steps. */
void service_insist(bool insist);

/* Writes a file's data to the disk, and insists on that, since no process can end meanwhile. */
long service_sync(int fd);

/* The thread that is between service_enter and service_leave, or 0. */
int service_caller(void);

/* Whether real-time threads kept the thread from taking this step on time. For the steps. */
bool service_was_starved(void);

/* Whether it has a real-time policy that it could not give up. For the steps. */
bool service_is_real_time(void);

/* Whether the program runs under qemu-user. Known once the thread has started. */
bool service_is_emulated(void);

/* Whether this process has the thread. A child made by vfork or a raw clone does not. */
bool service_alive(void);

/* Makes the thread take a step now. Signal-safe. */
void service_wake(void);

/* Tells waiting callers that a long step is still advancing. */
void service_progress(void);

/* Takes a step, if one is due and there is no thread to take it. For signal handlers. */
void service_poll(void);

/* 0 if the program's own thread takes the steps. */
int service_tid(void);

#define SERVICE_STACK_SIZE (64 * 1024)

/* The lowest address of the stack that the steps run on. */
const void *service_stack(void);

/* The CPU time that the service has used, in microseconds. For its steps. */
uint64_t service_cpu_time(void);
void service_add_cpu_time(uint32_t microseconds);

/* Whether a fork is under way during which no call can be served. */
bool service_is_forking(void);

/* The three hooks of pthread_atfork. The child has no service until its first call. */
void service_before_fork(void);
void service_after_fork_in_parent(void);
void service_after_fork_in_child(void);
