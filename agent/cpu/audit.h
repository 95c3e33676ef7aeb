/* Compares what each thread's clock has counted with what was sampled, and records why the rest
 * was not. It gives a reason only where it has seen one. For the service thread. */
#pragma once

#include "cpu/settings.h"
#include "cpu/threads.h"

/* Before the first scan. `settings` must last until the last audit. */
void audit_open(const struct settings *settings);

/* After the first scan. Each thread's time counts from when it was found, so the process's time
 * from before that would seem to belong to threads that have ended. */
void audit_start(void);

/* A thread that the first scan finds is older than the profile. */
void audit_found(struct sampled_thread *thread, bool in_first_scan);
void audit_ended(struct sampled_thread *thread);

/* `signal` is the timers' signal. `was_taken` says that the program has taken it from the agent
 * since the last audit. The audit also decides which threads want a timer, are idle or are
 * dormant. */
void audit_run(int signal, bool was_taken);
