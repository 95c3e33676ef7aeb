#include "heap/stack_probe.h"

#include <errno.h>

#include "core/extent.h"
#include "heap/speed.h"

/* As sys_readable, with a signal set that lies half on either page. That saves a system call. */
static INLINE bool are_both_readable(uintptr_t boundary)
{
	return sys(rt_sigprocmask, -1, boundary - SYS_SIGSET_SIZE / 2, NULL, SYS_SIGSET_SIZE) ==
	       -EINVAL;
}

HOT uintptr_t stack_probe(uintptr_t sp, uintptr_t top, uintptr_t address)
{
	const uintptr_t next = page_of(address) + SYS_PAGE;

	if (next < top && are_both_readable(next))
		return next + SYS_PAGE;
	/* A misread frame can lead past the end of a coroutine's stack, where a device may be
	 * mapped. */
	return (top || address < regions_end(sp - 1)) && sys_readable(address) ? next : 0;
}
