#include "locks/still_waits.h"

#include <elf.h>
#include <string.h>

/*
 * On ARM and aarch64, the registers of a thread that a signal or a debugger has stopped can still
 * look like those of its last call. One that has just got its lock would seem to wait for itself,
 * so that needs proof from /proc or from the code at the pc. One that has faulted is in no call.
 */
static bool is_in_call(const struct profile *profile, const struct trace *trace,
		       const struct futex_labels *futex)
{
	const struct recording *recording = &profile->recordings.at[trace->recording];
	const char *state = profile_label_text(profile, trace->labels, LABEL_STATE);
	const uint64_t tid = profile->threads.at[trace->thread].tid;

	if (trace->system_call || recording->machine == EM_X86_64 ||
	    (state && strcmp(state, "stopped") != 0))
		return true;
	if (tid == recording->stop.record.tid && recording->stop.record.flags & STOP_HAS_ADDRESS)
		return false;
	return futex->owner != tid || futex->flags & FUTEX_IS_TIMED;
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
	return is_in_call(profile, trace, &futex) ? futex : (struct futex_labels){ 0 };
}

static enum wait_kind kind_of(enum lock_sort sort)
{
	return sort == LOCK_MUTEX || sort == LOCK_RWLOCK || sort == LOCK_INTERNAL ? WAIT_KIND_LOCK
	       : sort == LOCK_JOIN                                                ? WAIT_KIND_JOIN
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
