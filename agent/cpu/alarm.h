/* Wakes the sleeping service thread once an idle program runs again.
 *
 * It is a timer on the process's CPU clock, which signals the service thread alone. The thread must
 * also wake for a futex, so it cannot wait for the signal with sigtimedwait. Instead it unblocks
 * the signal for as long as the alarm is set. For the service thread, unless stated otherwise. */
#pragma once

#include "core/signals.h"

/* The CPU time after which it rings, in microseconds. The kernel checks that once a tick. It is far
 * more than the service thread uses between setting the alarm and falling asleep. */
#define ALARM_TIME 1000

/* `signal` has the sampler's handler. False if there can be no alarm, and the thread must poll. */
bool alarm_set(int signal);

void alarm_clear(void);

/* For the handler, on any thread. Whether the signal has reached the service thread, in which case
 * it has been dealt with. `context` is the handler's. */
bool alarm_takes(const siginfo_t *info, void *context);

/* A child has none of its parent's timers. */
void alarm_after_fork(void);
