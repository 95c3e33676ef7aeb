/* The process's threads, found by polling /proc. Every function but threads_at is for the service
 * thread. */
#pragma once

#include "core/capture.h"
#include "cpu/stack_use.h"

#define THREADS_MAX 65535
#define THREAD_NO_TIMER (-1)

struct sampled_thread {
	int tid; /* 0 in a free slot. */
	uint16_t slot;
	uint8_t serial; /* Tells its timer's signals from those of the slot's earlier timers. */
	bool is_agent;
	uint32_t scan;     /* The last scan that saw it. */
	uint32_t named_in; /* How often names had been outdated when its own was read. */
	char name[16];

	int timer;
	atomic_uint interval; /* Of the timer. A multiple of the period. */
	bool wants_timer;     /* It ran between the last two audits. */
	bool is_dormant;      /* Every wall-clock sample finds it at the same position. */
	uint32_t idle_audits;

	uint64_t audited_time, audited_kernel_time;
	uint32_t silent_time; /* What it has used since its last signal. */
	/* What audits have counted as lost since that signal. The next one counts the rest. */
	uint32_t blocked_periods;

	/* The thread's own handler writes these. Times are the low bits of the steady clock. */
	atomic_uint periods; /* Since the last audit. */
	atomic_bool has_moved;
	uintptr_t position;
	atomic_uint counted_until;
	uint32_t rest_start, rest, passed;
	struct capture_thread stacks;

	struct stack_use stack_use;
};

/* `found` is called for each new thread, and `ended` just before a thread is forgotten. */
struct thread_events {
	void (*found)(struct sampled_thread *thread), (*ended)(struct sampled_thread *thread);
};

/* Forgets all threads, with no event. */
void threads_clear(void);

/* Returns how many new threads it found. */
unsigned threads_scan(const struct thread_events *events);

/* Whether a thread has begun or ended since the last scan. It is much quicker than a scan. */
bool threads_have_changed(void);

/* The first thread after `thread`, or for null the first of all. Null at the end. */
struct sampled_thread *threads_next(const struct sampled_thread *thread);

#define EACH_THREAD(thread)                                                                        \
	for (struct sampled_thread *thread = threads_next(NULL); thread;                           \
	     thread = threads_next(thread))

/* The first reads its name again, at most once after each call of the second. */
void threads_update_name(struct sampled_thread *thread);
void threads_outdate_names(void);

/* Null if no thread has ever had this slot. A slot never moves. Signal-safe. */
struct sampled_thread *threads_at(unsigned slot);
