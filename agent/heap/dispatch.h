/* Where each of the allocator's public names leads. While nothing is recorded, calls go straight to
 * the real allocator. */
#pragma once

#include <stdbool.h>

#include "heap/calls.h"

void dispatch_open(void);

/* Which calls must reach the hooks. A shortcut in assembly may pass the rest on. */
enum dispatch_need {
	DISPATCH_ALL,
	DISPATCH_SAMPLED, /* Those for a sampled profile. */
	DISPATCH_GUARDED, /* Those for HEAP_GUARD. */
};

/* Leads the calls through the hooks. It needs the table of modules. */
void dispatch_divert(enum dispatch_need need);

/* Whether the allocator has this operator itself, so that it does not come through malloc. */
bool dispatch_is_own(enum call_id id);

/* Whether the allocator has its own operators, and the program's calls of them bypass the agent. */
bool dispatch_miss_operators(void);

/* Whether this code is in the library of an allocator that is not libc's. Under the lock. */
bool dispatch_is_in_allocator(uintptr_t code);

/* Whether the allocator is libc's. */
bool dispatch_lead_to_libc(void);
