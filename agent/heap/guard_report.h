/* Reports an invalid access, on standard error and in a crash file. Under the lock. */
#pragma once

#include <signal.h>

#include "heap/guard_pool.h"
#include "heap/stack_capture.h"
#include "shared/crash_records.h"

struct guard_finding {
	enum invalid_access kind;
	enum access_way way;
	uintptr_t address;
	const struct place *place; /* Null if no block is known. */
	/* The calling thread's stack is from a fault, from a call to the allocator, or unknown. */
	const siginfo_t *fault;
	const void *context;
	const struct captured_stack *stack;
};

/* Once, since the program is about to end. */
void guard_report(const struct guard_finding *finding);
