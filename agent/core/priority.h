/* Keeps the service thread and the program's real-time threads out of each other's way.
 *
 * It changes nothing in a program that has no such thread. It also changes nothing under a seccomp
 * filter, since systemd's ~@resources filter kills for these calls. */
#pragma once

#include <stdbool.h>

/* This function and the next two are for the service thread. */
bool priority_is_real_time(int tid);

/* Gives up the real-time policy and the processor affinity that the thread inherited. False if it
 * still has that policy. */
bool priority_leave_real_time(void);

/* For a thread that woke up late. If real-time threads are the likely cause, it moves to other
 * processors, and returns true. */
bool priority_evade(void);

/* Puts a real-time caller one step above its peers, so that it can sleep and still get the
 * processor back. Returns the priority to restore, or 0 if it made no change. */
int priority_raise(void);
void priority_restore(int priority);
