/* Where the calling thread's stack ends. Inline, since every sample asks. Signal-safe. */
#pragma once

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "core/sys.h"

/* No stack is taken to be larger. */
#define EXTENT_MAX_STACK (256u << 20)
#define EXTENT_MAX_PROBES 2048

/* The stack of the process's first thread. */
struct first_stack {
	uintptr_t top, size;
	uintptr_t self; /* pthread_self() of that thread, which lies elsewhere. */
};

/* What a thread has learned about its own stack. Starts as zeros. */
struct stack_extent {
	uintptr_t low, top; /* Everything between was found readable. */
};

static inline uintptr_t page_of(uintptr_t address)
{
	return address & ~(uintptr_t)(SYS_PAGE - 1);
}

/* Once, at load time. */
static inline void first_stack_init(struct first_stack *first)
{
	/* The call also binds pthread_self, so that no handler enters the loader for it. */
	uintptr_t self = (uintptr_t)pthread_self();
	uint64_t limit[2] = { 8u << 20 };

	first->self = sys(gettid) == sys(getpid) ? self : 0;
	first->top = getauxval(AT_RANDOM);
	sys(prlimit64, 0, RLIMIT_STACK, NULL, limit);
	first->size = *limit < EXTENT_MAX_STACK ? (uintptr_t)*limit : EXTENT_MAX_STACK;
}

/* `top` is from /proc. AT_RANDOM lies a little higher, past the argument and environment pointers.
 */
static inline void first_stack_refine(struct first_stack *first, uintptr_t top)
{
	if (first->top - top < first->size)
		first->top = top;
}

/* The top of the thread's own stack, or 0 if `sp` is not on it. glibc and musl both keep a
 * thread's descriptor just above its stack, and a guard page below. */
static inline uintptr_t extent_top(struct stack_extent *extent, const struct first_stack *first,
				   uintptr_t sp)
{
	uintptr_t top = first->top;

	if (top - sp > first->size) {
		top = (uintptr_t)pthread_self();
		if (top == first->self || top - sp > EXTENT_MAX_STACK)
			return 0;
	}
	if (extent->top != top)
		*extent = (struct stack_extent){ .low = page_of(top - 1) + SYS_PAGE, .top = top };
	for (unsigned probes = 0; extent->low > sp; extent->low -= SYS_PAGE)
		if (++probes > EXTENT_MAX_PROBES || !sys_readable(extent->low - SYS_PAGE))
			return 0;
	return top;
}
