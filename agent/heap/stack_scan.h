/* Keeps what may be of use above a frame that cannot be unwound, as a CPU sample does. Under the
 * lock. */
#pragma once

#include "heap/code_addresses.h"
#include "heap/unwind.h"

#define STACK_SCAN_MOST_VARIANTS 1024

/* Scans from the frame at hand to the top of the thread's own stack. It sets `scan_start` and
 * `unwound`, and may add to the flags. */
void stack_scan(struct unwind *unwind, struct captured_stack *stack);

/* Whether enough distinct stacks have been scanned from where this one was. It must have been
 * scanned. */
static inline bool stack_scan_is_over_limit(const struct captured_stack *stack)
{
	return code_addresses_get(stack->scan_start)->scans >= STACK_SCAN_MOST_VARIANTS;
}
