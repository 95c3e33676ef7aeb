/* Adds the kernel's functions to a profile's, and keeps them apart from those of programs. */
#pragma once

#include "resolve/functions.h"

/* Whether a given frame is that of a named function of the kernel. */
bool kernel_function_is(const struct profile *profile, const struct location *location,
			const struct given_frame *given);

/* Returns the function's index. */
uint32_t kernel_function_add(struct functions *functions, const struct given_frame *given);

/* After functions_finish(). Where a program has a function of the same name, the kernel's becomes
 * NAME@[kernel]. */
void kernel_functions_mark(struct profile *profile);
