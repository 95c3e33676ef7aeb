/* Says why a trace is not whole, and what the user can do about it. */
#pragma once

#include "profile/profile.h"

/* Whole sentences, from `pool` or constant. Null if the trace is whole. */
const char *trace_end_reason(const struct profile *profile, const struct trace *trace,
			     struct pool *pool);

/* Whether its innermost frame is at an address where its process certainly had no code. */
bool trace_starts_in_no_code(const struct profile *profile, const struct trace *trace);

/* Its innermost location that is not the kernel's, followed by its callers. NO_STACK if none. */
uint32_t trace_user_stack(const struct profile *profile, const struct trace *trace);
