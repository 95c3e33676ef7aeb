/* Picks the words of the calling thread's stack that tell who called the allocator. Under the
 * lock.
 *
 * A stack is full of stale return addresses, which differ from one call to the next. If they were
 * kept, one chain of callers would make ever more stacks. So this hops from frame to frame, and
 * scans only what lies above a frame that it cannot read. Allocations share a stack only if all
 * their picked words are equal, and the host sees no other word. So a wrong hop can cost callers,
 * but cannot bring in another allocation's. */
#pragma once

#include "heap/calls.h"
#include "heap/thread.h"

enum word_kind {
	WORD_RETURN,  /* A place that a hop has led to. */
	WORD_CODE,    /* A place that the scan has found. */
	WORD_POINTER, /* A stack address, as its distance from the word. */
};

struct picked_word {
	uintptr_t address; /* Only the distances between these have meaning. */
	uint32_t kind, what;
};

/* The first words are from the struct call, and so lie below `sp`. */
struct picked {
	struct picked_word *words; /* In rising order. They last until the next pick. */
	size_t count;
	size_t hopped;  /* How many come before those of the scan. */
	uint32_t stuck; /* The place from whose frame the scan began, or 0. */
	uintptr_t sp;
	uint32_t flags; /* enum sample_flag */
};

#define STACK_CAPTURE_SCAN_BYTES (128 << 10)

/* Once, at load time. */
void stack_capture_init(void);

/* `first_stack_top` is from /proc. False if memory is short. */
bool stack_capture_open(size_t most_words, uintptr_t first_stack_top);

/* It has no words if the caller is in no known code. False if the tables are full. */
bool pick(const struct call *call, struct picked *picked);

/* Whether enough distinct stacks have been scanned from where this one was. */
bool stack_capture_is_spent(const struct picked *picked);
