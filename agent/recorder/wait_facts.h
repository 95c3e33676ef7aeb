/* What is known of a wait as it begins. */
#pragma once

#include "shared/futex.h"
#include "shared/wait_records.h"

struct wait_facts {
	uint32_t flags; /* enum wait_flag */
	uint32_t call;  /* The system call's number plus one, or 0. */
	enum wait_descriptor descriptor;
	struct futex_wait futex; /* With WAIT_ON_FUTEX. */
	const char *wchan;       /* Null if it is not known. */
};

/* Adds what the arguments of its system call say. */
static inline void wait_facts_see_call(struct wait_facts *facts,
				       const uint64_t arguments[FUTEX_ARGUMENTS], bool is_futex)
{
	facts->flags |= (arguments[0] ? 0 : WAIT_FIRST_ARGUMENT_IS_ZERO) |
			(arguments[1] ? 0 : WAIT_SECOND_ARGUMENT_IS_ZERO);
	if (is_futex && arguments[0] && futex_wait_of(arguments, &facts->futex))
		facts->flags |= WAIT_ON_FUTEX | (facts->futex.is_timed ? WAIT_TIMED : 0);
}
