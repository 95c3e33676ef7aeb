#include "locks/still_waits.h"

#include <string.h>

/*
 * The registers of a thread that a signal or a debugger has stopped can look like a call's when it
 * is in none. The code at the pc settles that. Without the code, only a thread that seems to wait
 * for itself is suspect, as it may just have taken the lock.
 */
static bool is_in_call(const struct profile *profile, const struct trace *trace, uint64_t owner)
{
	const char *state = profile_label_text(profile, trace->labels, LABEL_STATE);

	if (trace->system_call || (state && strcmp(state, "stopped") != 0))
		return true;
	return trace->end == TRACE_NO_CODE && trace->frames.count == 1 &&
	       owner != profile->threads.at[trace->thread].tid;
}

struct futex_labels still_futex_of(const struct profile *profile, const struct trace *trace)
{
	const struct label_set labels = profile_label_set(profile, trace->labels);
	struct futex_labels futex = { 0 };
	uint64_t *const members[FUTEX_LABELS] = { &futex.address, &futex.type, &futex.flags,
						  &futex.owner };

	for (size_t i = 0; i < labels.count; i++)
		for (size_t key = 0; key < FUTEX_LABELS; key++)
			if (strcmp(labels.at[i].key, futex_label_keys[key]) == 0)
				*members[key] = labels.at[i].number;
	return is_in_call(profile, trace, futex.owner) ? futex : (struct futex_labels){ 0 };
}

static enum wait_kind kind_of(enum lock_sort sort)
{
	return sort == LOCK_MUTEX || sort == LOCK_RWLOCK ? WAIT_KIND_LOCK
	       : sort == LOCK_JOIN                       ? WAIT_KIND_JOIN
							 : WAIT_KIND_FUTEX;
}

void still_waits_make(struct locks *locks)
{
	const struct profile *profile = locks->profile;

	EACH (trace, profile->traces) {
		if (trace->role != TRACE_THREAD)
			continue;

		const struct futex_labels futex = still_futex_of(profile, trace);
		struct wait *wait = PUSH(locks->made_waits);

		*PUSH(locks->traces) = trace;
		*wait = (struct wait){ .recording = trace->recording,
				       .thread = trace->thread,
				       .stack = trace->stack,
				       .sample = trace->sample,
				       .end_flags = WAIT_END_UNFINISHED,
				       .blocked_us = 1,
				       .count = 1,
				       .scale = 1 };
		if (!futex.address || futex.flags & FUTEX_IS_OWN_ZERO)
			continue;
		wait->futex = futex.address;
		wait->flags = WAIT_ON_FUTEX | (futex.flags & FUTEX_IS_TIMED ? WAIT_TIMED : 0);
		wait->kind = kind_of(frames_lock_sort(profile, trace->stack));
	}
}
