/* Keeps a timer on each thread that needs one. Every function but timers_thread is for the service
 * thread.
 *
 * A timer on a thread's own CPU clock signals that thread alone, counts the periods that it missed,
 * and ends at exec. ITIMER_PROF does none of these. */
#pragma once

#include "cpu/settings.h"
#include "cpu/threads.h"

/* `settings` must last while there are timers. */
void timers_open(const struct settings *settings);

/* Deletes every timer. Later timers send `signal`. If that is 0, no more are made. */
void timers_restart(int signal);

/* Creates and deletes timers to suit the threads and the user's limit. Returns whether there are so
 * many threads that the wall clock samples some less often than was asked. */
bool timers_update(void);

/* Creates a timer that is not a thread's own, but sends the same signal. 0 or a negative errno. */
long timers_create(int clock, int tid, int value, int *timer);

void timers_delete(struct sampled_thread *thread);

/* The thread that a timer's signal value stands for, or null if the timer is gone. Signal-safe. */
struct sampled_thread *timers_thread(int value);
