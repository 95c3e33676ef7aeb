/* Keeps the service thread and the program's real-time threads out of each other's way.
 *
 * Nothing is changed in a program that has no such thread. Nothing is under a seccomp filter
 * either, since systemd's ~@resources kills for it. */
#pragma once

#include <stdbool.h>

/* These three are for the service thread. */
bool priority_is_real_time(int tid);

/* Gives up a real-time policy that came from the thread's maker, and its choice of processors.
 * False if it still has that policy. */
bool priority_leave_real_time(void);

/* For a thread that woke up late. If real-time threads are the likely cause, it moves to other
 * processors, and returns true. */
bool priority_evade(void);

/* Puts a real-time caller one step above its peers, so that it can sleep and still get the
 * processor back. Returns the priority to restore, or 0 if it made no change. */
int priority_raise(void);
void priority_restore(int priority);
