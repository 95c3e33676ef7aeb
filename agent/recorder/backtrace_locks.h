/* Finds out which locks a live process's threads wait for, and who holds them. It stops nothing. */
#pragma once

#include "core/stack_facts.h"
#include "recorder/still.h"

/* The threads of all the processes of one backtrace, as they were before any was looked at. */
struct census {
	struct counted_thread {
		uint32_t pid, tid;
		uint32_t inner; /* Its id in its own pid namespace. */
		uint32_t switches;
	} * at;
	size_t count, processes;
};

/* It reads nothing that can block. */
void census_take(struct census *census, const uint32_t *pids, size_t count);

/* One look at a thread's wait. */
struct lock_look {
	struct futex_labels labels;
	uint64_t sp, pc;
};

/*
 * Looks at these threads together, and keeps only the looks at those that have stood still
 * throughout. Every other look is zeros. Waits that were read at different moments could form a
 * cycle that never existed. The caller frees the result.
 */
struct lock_look *locks_survey(struct still *still, const struct census *census,
			       const uint32_t *tids, size_t count);

/* The caller must check that the thread has stayed in this call. */
struct lock_look locks_look(struct still *still, const struct census *census,
			    const struct blocked_call *call);

/* For a thread that a signal has stopped, from all its registers. */
struct futex_labels locks_look_stopped(struct still *still, const struct census *census,
				       const struct snapshot *snapshot);
