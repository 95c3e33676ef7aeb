/* Counts how many stacks are whole, why the others stop, and which modules they pass through.
 * Each figure is a sum of weights: microseconds in a CPU profile, or else the reported value. */
#pragma once

#include "profile/read.h"
#include "resolve/binder.h"
#include "unwind/frames.h"

struct module_health {
	uint64_t own;              /* Sampled in the module. */
	uint64_t involved;         /* Sampled in it, or in anything that it called. */
	uint64_t endings[ENDINGS]; /* Of the stacks that stop in it for no cause listed below. */
	uint64_t last_sample;      /* The last that counted as involved. */
};

/* A zeroed one is empty. */
struct health {
	bool is_of_waits; /* Its weights are times waited. */
	uint64_t samples; /* A plain count. */
	uint64_t total;
	uint64_t
		kernel_only; /* With no user stack to finish. It is in none of the figures below. */
	uint64_t whole;
	uint64_t cut_bytes, cut_words;   /* Stopped by one of the agent's two limits. */
	uint64_t byte_limit, word_limit; /* Those limits, in a recording that reached them. */
	uint64_t copy_full, copy_short;  /* Stopped where the kernel's copy of the stack did. */
	uint64_t copy_size;              /* The largest copy that was full, in bytes. */
	uint64_t other_stack; /* Stopped at the edge of a coroutine's or a signal stack. */
	uint64_t unplaced;    /* Stopped at an address in no mapping. */
	uint64_t no_stack;    /* Recorded with no stack. */
	uint64_t given_cut;   /* Already incomplete in a file that came with names. */
	uint64_t file_cut;    /* From a file that has lost its journal. */
	uint64_t callers_by_method[METHODS];
	VECTOR(struct module_health) modules; /* Read these through health_of_module(). */
};

void health_deinit(struct health *health);

/* `stack` is what became of `sample`. Its regions must be the binder's. Time in the kernel
 * is no module's own. */
void health_count(struct health *health, const struct binder *binder,
		  const struct raw_sample *sample, const struct unwound_stack *stack,
		  uint64_t weight, bool in_kernel);

/* The weight of the samples that have a user stack, or should. */
static inline uint64_t health_user_total(const struct health *health)
{
	return health->total - health->kernel_only;
}

/* All zeros for a module that no stack has reached. */
const struct module_health *health_of_module(const struct health *health,
					     const struct bound_module *module);
