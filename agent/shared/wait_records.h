/* Encodes and decodes the records of time off the CPU. Freestanding. Times are in microseconds. */
#pragma once

#include "shared/wire.h"

/*
 * A sample of this event says that its thread has left its processor, at the sample's time. Its
 * weight is the number of waits that it stands for, which is 1 unless that is an estimate. The wait
 * lasts until the thread's next wait end record. If none comes before the thread's next wait, it
 * was lost. If none comes at all, the recorder was killed.
 */
#define EVENT_WAIT "wait"
#define WAIT_EVENT_NUMBER 1
/* On a wait that was read from /proc, the kernel function that it is in. */
#define LABEL_WCHAN "wchan"

/* The values of such a sample, after its weight. Any that are absent are 0. */
enum wait_value {
	WAIT_VALUE_FLAGS, /* enum wait_flag */
	WAIT_VALUE_CALL,  /* The number of its system call plus one, or 0 if that is not known. */
	/* With WAIT_ON_FUTEX, the futex's address. Otherwise an enum wait_descriptor. */
	WAIT_VALUE_OBJECT,
	WAIT_VALUE_REPEAT, /* The number by which it can be repeated, or 0. */
	WAIT_VALUES,
};

/* RECORD_WAIT_AGAIN has such a number and a time, and stands for the same sample at that time. A
 * number is in force until a sample has one with the same remainder by this. */
#define WAIT_REPEATS 256

enum wait_flag {
	WAIT_PREEMPTED = 1, /* It could have gone on running. Otherwise it was blocked. */
	WAIT_ON_FUTEX = 2,
	WAIT_TIMED = 4, /* The futex wait has a timeout. */
	/* These tell a select or poll that has no descriptors, and only sleeps. */
	WAIT_FIRST_ARGUMENT_IS_ZERO = 8,
	WAIT_SECOND_ARGUMENT_IS_ZERO = 16,
	WAIT_BEGAN_EARLIER = 32,    /* It was under way when the recording or this file began. */
	WAIT_OUTSIDE_CALL = 64,     /* It is known to be in no system call. */
	WAIT_STOPPED = 128,         /* By a signal or a tracer. */
	WAIT_UNINTERRUPTIBLE = 256, /* Only /proc tells this. */
	WAIT_NEW_THREAD =
		512, /* It is preempted too. The thread has not run yet, so it has no stack. */
};

/* What the call's first argument is, if it is taken for a descriptor. Only /proc tells this. */
enum wait_descriptor {
	DESCRIPTOR_UNKNOWN,
	DESCRIPTOR_FILE, /* Also a directory or a block device. */
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_PIPE,
	DESCRIPTOR_DEVICE, /* A character device, such as a terminal. */
	DESCRIPTOR_OTHER,
	DESCRIPTOR_EVENTFD,
	DESCRIPTOR_TIMERFD,
	DESCRIPTOR_TYPES,
};

enum wait_end_flag {
	/* The time of the wake-up is not known, so `blocked_us` also holds the wait for a processor
	 * that followed. */
	WAIT_END_NO_WAKE_UP = 1,
	/* It is a fair pick among those that have no sample. See struct thread_time_record. */
	WAIT_END_REPRESENTS = 2,
	WAIT_END_UNFINISHED = 4, /* The recording or this file has ended first. */
};

/* A wait is first blocked and then runnable. A preempted one is only runnable. */
struct wait_end_record {
	uint64_t tid;
	uint64_t flags; /* enum wait_end_flag */
	uint64_t blocked_us, runnable_us;
};

#define WAIT_END_RECORD_MAX (4 * WIRE_MAX_VARINT)

uint8_t *wait_end_record_put(uint8_t *out, const struct wait_end_record *record);
bool wait_end_record_get(struct wire_in *in, struct wait_end_record *record);

/*
 * Accounts for one stretch of a thread's life. A thread's stretches follow each other, and together
 * cover all the time for which it was watched. An idle thread gets none until it runs or the file
 * ends. What is neither running nor in a wait was lost, or is an error of estimation.
 *
 * The two pools hold the waits that have ended in this stretch and have no sample. Their time
 * belongs to the thread's waits of the same sort that have WAIT_END_REPRESENTS and have ended since
 * its last such record, in proportion to their lengths.
 */
struct thread_time_record {
	uint64_t tid;
	uint64_t from_us, to_us;
	uint64_t running_us;
	struct wait_pool {
		uint64_t count, time_us;
	} blocked, preempted;
};

#define THREAD_TIME_RECORD_MAX (8 * WIRE_MAX_VARINT)

uint8_t *thread_time_record_put(uint8_t *out, const struct thread_time_record *record);
bool thread_time_record_get(struct wire_in *in, struct thread_time_record *record);

/*
 * Says who held the lock at `address` at some moment from `time_us` to `span_us` later. It counts
 * for each wait on that futex, in this process, that was blocked for all of that time.
 */
struct holder_record {
	uint64_t address;
	uint64_t time_us, span_us;
	uint64_t type;  /* enum futex_type, which is FUTEX_UNKNOWN with HOLDER_RELEASED. */
	uint64_t flags; /* enum holder_flag */
	uint64_t tid;   /* As samples give it, so it may be of another process. 0 if not known. */
};

enum holder_flag {
	/* The lock was not read. This thread woke a waiter through this futex, which for a lock
	 * means that it has just released it. The futex may be no lock at all. */
	HOLDER_RELEASED = 1,
	HOLDER_HAS_ENDED = 2, /* The lock names a thread that no longer exists. */
};

#define HOLDER_RECORD_MAX (6 * WIRE_MAX_VARINT)

uint8_t *holder_record_put(uint8_t *out, const struct holder_record *record);
bool holder_record_get(struct wire_in *in, struct holder_record *record);
