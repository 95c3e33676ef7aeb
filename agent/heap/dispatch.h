/* Where each of the allocator's public names leads. While nothing is recorded, that is straight to
 * the next allocator. */
#pragma once

#include <stdbool.h>

#include "heap/calls.h"

void dispatch_open(void);

/* Leads the calls through the hooks. It needs the table of modules. */
void dispatch_divert(bool sampling);

/* Whether the allocator has this operator itself, so that it does not come through malloc. */
bool dispatch_is_own(enum call_id id);

/* Whether it has, and the program's calls of them do not come to the agent. */
bool dispatch_miss_operators(void);

/* Whether the allocator is libc's. */
bool dispatch_lead_to_libc(void);
