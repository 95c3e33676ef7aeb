/* What the model keeps of single waits, for the reports that need more than sums by stack. Times
 * are in microseconds since the recording began, and are comparable within one capture. */
#pragma once

#include "base/memory.h"
#include "shared/futex.h"
#include "shared/wait_records.h"

enum wait_kind {
	WAIT_KIND_UNKNOWN,
	WAIT_KIND_LOCK,
	WAIT_KIND_CONDITION, /* Also a semaphore or a barrier. */
	WAIT_KIND_FUTEX,     /* Nothing tells whether it is a lock or a condition. */
	WAIT_KIND_DISK,
	WAIT_KIND_NETWORK, /* Also a pipe. */
	WAIT_KIND_SLEEP,
	WAIT_KIND_PAGE_FAULT,
	WAIT_KIND_CPU,
	WAIT_KIND_JOIN, /* For a thread or a child process to end. */
	WAIT_KIND_DEVICE,
	WAIT_KIND_SIGNAL,
	WAIT_KIND_STOPPED,
	WAIT_KIND_KERNEL, /* For something else in the kernel, which its stack names. */
	WAIT_KINDS,
};

/* Such as "network or pipe". */
const char *wait_kind_name(enum wait_kind kind);

/* One time off the CPU. It is blocked from `start_us` on, and then runnable. */
struct wait {
	uint32_t recording, thread;
	uint32_t stack; /* With the kernel's frames. */
	/* The sample that counts its blocked time, or for a preempted one its runnable time. A view
	 * has an entry for that sample if the filters keep this wait. */
	uint32_t sample;
	enum wait_kind kind; /* Set once the profile is named. */
	uint32_t flags;      /* enum wait_flag */
	uint32_t end_flags;  /* enum wait_end_flag */
	const char *call;    /* Its system call's name, or null. Set with `kind`. */
	uint64_t futex;      /* The address, with WAIT_ON_FUTEX. */
	uint64_t start_us, blocked_us, runnable_us;
	/* It stands for `count` waits, and for `scale` times its own length. Both are 1, unless it
	 * represents others. */
	double count, scale;
};

/* A holder record. */
struct holder_sighting {
	uint32_t recording;
	struct holder_record record;
};

/* A thread time record. */
struct thread_stretch {
	uint32_t recording, thread;
	struct thread_time_record record;
};

/* When a CPU sample was taken. */
struct cpu_moment {
	uint32_t recording, thread, stack;
	uint64_t time_us;
};

/* A zeroed one is empty. Each list is in the order of the files, so the items of one thread, or of
 * one lock, are in the order of time. */
struct wait_history {
	VECTOR(struct wait) waits;
	VECTOR(struct holder_sighting) sightings;
	VECTOR(struct thread_stretch) stretches;
	VECTOR(struct cpu_moment) moments;
};
