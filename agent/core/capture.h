/* Takes a sparse snapshot of the calling thread's stack. Signal-safe.
 *
 * Each page is probed before it is read. Another thread could still unmap the page in between, so
 * on stacks where that is likely, the kernel does the reading, with process_vm_readv. Other stacks
 * are read directly, since a sandbox may kill the program for that call. */
#pragma once

#include "core/extent.h"
#include "core/modules.h"
#include "shared/snapshot.h"

struct capture_limits {
	uint32_t bytes, words;
};

/* What is known of one thread's stacks. Starts as zeros. */
struct capture_thread {
	struct stack_extent extent;
	bool has_protected_page; /* A page within its own stack was once found protected. */
	/* The service thread sets this to the thread's id, to allow it process_vm_readv. */
	atomic_int copy_tid;
	uintptr_t go_thread; /* For goroutines_find. */
};

/* A snapshot on its way to the service thread. */
struct capture {
	struct snapshot snapshot;
	uintptr_t stack_top;
	uint32_t generation; /* Of the module table that chose the words. */
	/* `unfiltered` means that the table was out of date, so every word was kept for the service
	 * thread to filter. With `pc_is_unknown`, the pc was in no loaded module of the table, and
	 * `page_hash` tells later whether the same code is still there. */
	bool unfiltered, pc_is_unknown;
	uint32_t page_hash;
	uint32_t unblocked_periods; /* CPU time from while the signal was blocked. */
	uint8_t unblocked_reason;   /* Their enum loss_reason, if there are any. */
	uint16_t thread_slot;       /* The thread's index in the sampler's table. */
	/* Its stack is one that other threads may change, so the thread needs `copy_tid`, and
	 * regions.h must know the stack. */
	bool is_exposed;
	bool has_new_code; /* Its stack is large, and frame_sizes.h lacks some of its code. */
	bool on_goroutine; /* Its stack is in Go's heap, so `stack_top` is not the thread's. */
	struct words_lineage lineage;
	size_t word_count;
	struct stack_word words[];
};

/* Once, at load time. */
void capture_init(void);

/* Before the first capture. */
void capture_configure(struct capture_limits limits, uintptr_t first_stack_top);

/* Whether the program has just one thread. */
void capture_set_alone(bool alone);

/* The most bytes that one capture takes. */
size_t capture_max_size(struct capture_limits limits);

/* Fills all of `capture` but its thread, time and weight, from a signal handler's context. */
void capture_take(struct capture *capture, const void *context, struct capture_thread *thread);

uint32_t capture_hash_page(const void *page);
