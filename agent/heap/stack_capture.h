/* Captures the words of the calling thread's stack that tell who called the allocator. Under the
 * lock.
 *
 * A stack is full of stale return addresses, which differ from one call to the next. If they were
 * kept, one chain of callers would make ever more stacks. So this unwinds from frame to frame, and
 * scans only what lies above a frame that it cannot unwind. Allocations share a stack only if all
 * their captured words are equal, and the host sees no other word. So a misread frame can cost
 * callers, but cannot bring in another allocation's. */
#pragma once

#include "heap/calls.h"
#include "heap/speed.h"
#include "heap/thread.h"

enum word_kind {
	WORD_RETURN,  /* The number of a code address that unwinding has led to. */
	WORD_CODE,    /* The number of a code address that the scan has found. */
	WORD_POINTER, /* A stack address, as its distance from the word. */
};

struct captured_word {
	uintptr_t address; /* Only the distances between these have meaning. */
	uint32_t kind, value;
};

/* The first words are from the struct call, and so lie below `sp`. */
struct captured_stack {
	struct captured_word *words; /* In rising order. They last until the next capture. */
	size_t count;
	size_t unwound;      /* How many words came from unwinding. The scanned ones follow. */
	uint32_t scan_start; /* The code address at whose frame the scan began, or 0. */
	uintptr_t sp;
	uint32_t flags; /* enum sample_flag */
};

#define STACK_CAPTURE_SCAN_BYTES (128 << 10)

/* Once, at load time. */
void stack_capture_init(void);

/* `first_stack_top` is from /proc. False if memory is short. */
bool stack_capture_open(size_t most_words, uintptr_t first_stack_top);

/* For stack_capture_top. */
uintptr_t stack_capture_find_top(uintptr_t sp);

/* The top of the thread's own stack, or 0 if the call was made on another. */
static INLINE uintptr_t stack_capture_top(const struct call *call)
{
	const struct stack_extent known = this_thread.extent;
	const uintptr_t sp = (uintptr_t)(call + 1);

	return sp >= known.low && sp < known.top ? known.top : stack_capture_find_top(sp);
}

/* `top` is from stack_capture_top. The stack has no words if the caller is in no known code. False
 * if the tables are full. */
bool stack_capture_take(const struct call *call, uintptr_t top, struct captured_stack *stack);

/* Whether the address is certain to be on the first thread's stack. It needs no lock. */
bool stack_capture_is_on_first_stack(uintptr_t address);
