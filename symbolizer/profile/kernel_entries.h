/* What is known of the kernel's entry code, by the names of its functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_role {
	/* It is the outermost function of an interrupt or a fault that was taken in the kernel. The
	 * address after it in a chain is the interrupted one, and no return address. */
	bool is_exception_entry;
	/* Assembly code makes its start the return address, with no call before it. */
	bool is_return_label;
	/* Some entry points have one callee alone. Both have their pair's number, and others 0. */
	uint8_t calls, called_by;
};

struct kernel_role kernel_role_of(const char *name);
