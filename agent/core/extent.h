/* Where the calling thread's stack ends. Inline, since every sample asks. Signal-safe. */
#pragma once

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "core/regions.h"
#include "core/sys.h"

/* No stack is assumed to be larger than this. */
#define EXTENT_MAX_STACK (256u << 20)
/* The kernel maps nothing this close below the first stack, whatever its limit. */
#define EXTENT_FIRST_STACK (8u << 20)
/* Further than this, probes could stray into pages that the program has never touched. */
#define EXTENT_MAX_PROBED (256u << 10)

/* The stack of the process's first thread. */
struct first_stack {
	uintptr_t top, size;
	uintptr_t self; /* pthread_self() of that thread, which lies elsewhere. */
};

/* What a thread has learned about its own stack. Starts as zeros. */
struct stack_extent {
	/* Probing found no guard page between these. That shows that the range is this thread's
	 * stack, but not that it is readable, since a page can be protected at any time. */
	uintptr_t low, top;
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
	unsigned long limit[2] = { EXTENT_FIRST_STACK };

	first->self = sys(gettid) == sys(getpid) ? self : 0;
	first->top = getauxval(AT_RANDOM);
	sys_limit(RLIMIT_STACK, limit);
	first->size = *limit < EXTENT_FIRST_STACK ? *limit : EXTENT_FIRST_STACK;
}

/* Replaces the first estimate, AT_RANDOM, with the exact `top` from /proc. The argument and
 * environment pointers lie between the two. */
static inline void first_stack_refine(struct first_stack *first, uintptr_t top)
{
	if (first->top - top < first->size)
		first->top = top;
}

/* The top of the thread's own stack, or 0 if `sp` is not known to be on it. glibc and musl both
 * keep a thread's descriptor just above its stack, and a guard page below. */
static inline uintptr_t extent_top(struct stack_extent *extent, const struct first_stack *first,
				   uintptr_t sp)
{
	uintptr_t top = (uintptr_t)pthread_self();

	if (top == first->self || (!first->self && first->top - sp <= first->size))
		top = first->top;
	if (top == first->top && top - sp <= first->size)
		return top;
	if (top - sp > EXTENT_MAX_STACK)
		return 0;
	if (top == first->top || top - sp > EXTENT_MAX_PROBED)
		return regions_end(sp) >= top ? top : 0;
	if (extent->top != top)
		*extent = (struct stack_extent){ .low = page_of(top - 1) + SYS_PAGE, .top = top };
	for (; extent->low > sp; extent->low -= SYS_PAGE)
		if (!sys_readable(extent->low - SYS_PAGE))
			return 0;
	return top;
}
