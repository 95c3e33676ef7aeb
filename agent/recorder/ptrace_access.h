/* Whether ptrace may be used, and what the user can do if not. Nothing here disturbs a process. */
#pragma once

#include "recorder/ptrace_machine.h"
#include "recorder/source.h"

/* If this kernel or sandbox has no usable ptrace, it gives the cause and the remedy. */
bool access_has_ptrace(struct source_offer *offer);

/*
 * Opens the memory of a thread, which takes the same rights as stopping it. Returns a negative
 * errno on failure: ESRCH if it has ended, and ENOEXEC if we cannot read its word size.
 */
long access_open(uint32_t tid, struct stopped_thread *thread);

/* Why EACCES or EPERM was given for the thread, and what to do. */
const char *access_denial(uint32_t tid);

/* Says why the thread gave that errno, or is traced already, and what to do. */
void access_explain(uint32_t pid, uint32_t tid, long result);

/* False, after such a message, if the process cannot be sampled now. */
bool access_check(uint32_t pid);

/* The same if it is only to be read through /proc, which a tracer or its word size cannot hinder.
 */
bool access_check_reading(uint32_t pid);

/* For a thread that ran exec while it was traced. It says so if that cost it its privileges. */
void access_check_exec(uint32_t pid);
