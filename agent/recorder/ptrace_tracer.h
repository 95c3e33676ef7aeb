/* Stops the threads that are owed a sample, one after the other, and records them. */
#pragma once

#include "recorder/ptrace_guard.h"
#include "recorder/ptrace_lineage.h"

/* How long the other processes' samples wait for a thread that is slow to stop. */
#define TRACER_PATIENCE_US MS(10)

struct tracer {
	struct recording *recording;
	struct lineage lineage;
	struct guard guard;
	struct capture capture;
	uint64_t last_round_us, next_round_us, cost_us;
	uint64_t sampled, unsampled; /* Weights, in all files. */
	uint32_t random, cores;
	bool is_unclear; /* Some thread needs a second look. */
	bool has_complained;
};

/* Looks at each thread that is due, or only at those for which the last look was unclear. A thread
 * that is slow to stop stays held. */
void tracer_sample_all(struct tracer *tracer, bool only_unclear);

/* Records and releases the held threads that have stopped. Returns whether any is still held. */
bool tracer_serve_all(struct tracer *tracer);

/* Serves the threads that stop, until `end_us`, or until `awaited` holds none if it is given. */
void tracer_wait_until(struct tracer *tracer, uint64_t end_us, const struct hold *awaited);
