/* Stands between the agent and the real kernel, so that a test can watch or change its answers.
 * Every mapping that the agent makes is followed by a guard page. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

extern struct kernel {
	bool refuses_memory, lacks_priority_inheritance;
	size_t longest_read; /* 0 for no limit. */
	void (*after_read)(void);
	size_t mapped, most_mapped, fake_opens;
	atomic_uint lock_waits; /* Calls of FUTEX_LOCK_PI. */
} kernel;

/* From now on, a file whose path ends with `ending` holds `text`, or is missing if that is null.
 * Both must last. */
void kernel_fake_file(const char *ending, const char *text);
