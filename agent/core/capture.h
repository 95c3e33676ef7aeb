/* Takes a sparse snapshot of the calling thread's stack. Signal-safe, and it never faults. */
#pragma once

#include "core/extent.h"
#include "core/modules.h"
#include "shared/snapshot.h"

struct capture_limits {
	uint32_t bytes, words;
};

/* A snapshot on its way to the service thread. */
struct capture {
	struct snapshot snapshot;
	uintptr_t stack_top;
	uint32_t generation; /* Of the module table that chose the words. */
	/* The table proved out of date, so every word was kept, for the service thread to sift.
	 * The hash of the pc's page then tells whether the same code is still there. */
	bool unsifted, pc_in_doubt;
	uint32_t page_hash;
	uint32_t unblocked_periods; /* CPU time from while the signal was blocked. */
	char thread_name[16];
	size_t word_count;
	struct stack_word words[];
};

/* Once, at load time. */
void capture_init(void);

/* Before the first capture. */
void capture_configure(struct capture_limits limits, uintptr_t first_stack_top);

/* The most bytes that one capture takes. */
size_t capture_max_size(struct capture_limits limits);

/* Fills all of `capture` but its thread, time and weight, from a signal handler's context. */
void capture_take(struct capture *capture, const void *context, struct stack_extent *extent);

uint32_t capture_hash_page(const void *page);
