/*
 * What the model keeps of time off the CPU. Times are in microseconds since the recording began,
 * and are comparable within one capture and the files that continue it.
 *
 * In a finished profile, a `thread` here is under its last name, and a `recording` is the first of
 * its process, if rotated files give that several.
 */
#pragma once

#include "base/memory.h"
#include "shared/futex.h"
#include "shared/wait_records.h"

/* The labels that --proto gives a wait. */
#define LABEL_WAIT_KIND "kind"
#define LABEL_WAIT_CALL "call"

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

/* The kind whose leaf, such as [lock], has this name. WAIT_KINDS if there is none. */
enum wait_kind wait_kind_of_leaf(const char *name);

/* What waits have in common if they are of one process, at one stack, and for one reason. */
struct wait_site {
	uint32_t recording;
	/* With and without the kernel's frames, among which the scheduler's own are not. A kernel
	 * thread's `user_stack` is NO_STACK. */
	uint32_t stack, user_stack;
	uint32_t flags;      /* enum wait_flag, less WAIT_BEGAN_EARLIER */
	uint32_t descriptor; /* enum wait_descriptor */
	uint32_t futex_type; /* enum futex_type, if a holder record has shown it. */
	bool was_read;       /* That record was made while a thread waited here. */
	bool has_chain;      /* Its kernel frames are a call chain, and not only a wchan. */
	bool is_unsampled;   /* It stands for the waits whose stack is not known. */
	/* Until the profile is named, these two are only what the code and the file say. */
	const char *call; /* Its system call's name, or null. */
	enum wait_kind kind;
};

/* The waits of one thread at one site: either their blocked time, or their runnable time. */
struct wait_tally {
	uint32_t site, thread;
	uint32_t sample; /* One of the samples that count it. */
	/* The site of a futex wait that the thread ended soon after one of these, plus one. If that
	 * is a lock, the thread had held it while it waited here. */
	uint32_t released;
	bool is_runnable;
	bool holds_lock;  /* During one of them, another thread waited for a lock that it held. */
	bool is_estimate; /* Some had no stack of their own, or were sampled through /proc. */
	/* Unlike its samples' count, this has the waits for a CPU that followed a wake-up. */
	uint64_t count;
	uint64_t longest_us;    /* 0 if it is not known. */
	uint64_t unfinished_us; /* Of a wait that the recording's end has cut short. */
};

/* Where one thread's time went. What the three parts leave of `elapsed_us` is unaccounted for. */
struct thread_times {
	uint32_t recording, thread, process;
	uint64_t elapsed_us, running_us, runnable_us, blocked_us;
};

/* A zeroed one is empty. */
struct wait_sums {
	VECTOR(struct wait_site) sites;
	VECTOR(struct wait_tally) tallies;
	VECTOR(struct thread_times) threads;
	uint32_t leaves[WAIT_KINDS]; /* The locations such as [lock] that end their stacks. */
	uint64_t lost;               /* How many waits have lost their start or their end. */
	double whole_percent;        /* As in struct profile, weighed by the time waited. */
};

/* One time off the CPU. It is blocked from `start_us` on, and then runnable. */
struct wait {
	uint32_t recording, thread;
	uint32_t site;
	uint32_t stack; /* Its site's. */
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

/*
 * Single waits, for the reports that need more than sums. A zeroed one is empty. In a finished
 * profile, each list is in the order of time. With --time, waits and stretches are cut to fit.
 *
 * Unless the profile wants it all, it has only the long waits for locks, and their sightings.
 */
struct wait_history {
	VECTOR(struct wait) waits;
	VECTOR(struct holder_sighting) sightings;
	VECTOR(struct thread_stretch) stretches;
	VECTOR(struct cpu_moment) moments;
};

void waits_deinit(struct wait_sums *sums, struct wait_history *history);

static inline enum wait_kind wait_tally_kind(const struct wait_sums *sums,
					     const struct wait_tally *tally)
{
	return tally->is_runnable ? WAIT_KIND_CPU : sums->sites.at[tally->site].kind;
}
