/* The registers of a thread that ptrace has stopped. A directory of arch/ defines these. */
#pragma once

#include "shared/snapshot.h"

struct stopped_thread {
	uint32_t tid;
	unsigned word_size;
	int memory; /* Its /proc/PID/mem. */
};

/* Where the stop found the thread. */
enum thread_place {
	PLACE_UNKNOWN, /* The registers could not be read. */
	PLACE_USER_CODE,
	PLACE_AFTER_CALL,  /* It was in a system call, which has finished. */
	PLACE_BROKEN_CALL, /* It was in a system call, which the stop has interrupted. */
};

/* Why this recorder cannot read a process with that word size, and what to do. Null if it can. */
const char *ptrace_machine_obstacle(unsigned word_size);

/* Fills in the registers, flags and system call of `snapshot`. */
enum thread_place ptrace_machine_read(const struct stopped_thread *thread,
				      struct snapshot *snapshot);

/*
 * A few system calls fail with EINTR at any stop, where the rest are restarted. This makes the
 * thread repeat such a call, if that is certain to be right. It changes all registers in one step,
 * so the recorder may die at any moment.
 */
void ptrace_machine_restart(const struct stopped_thread *thread);
