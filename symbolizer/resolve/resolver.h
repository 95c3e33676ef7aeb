/* Turns raw samples into a finished profile: finds each module that the samples touch, finishes
 * the stacks, and names each distinct location once. */
#pragma once

#include "profile/read.h"
#include "unwind/unwind.h"

/* A module, and what became of the samples in it. All figures are in microseconds. */
struct binding {
	const char *path; /* On the board. */
	bool is_program, is_region;
	struct wanted wanted;
	struct code code;
	uint64_t own;              /* Sampled in it. */
	uint64_t involved;         /* Sampled in it or in what it called. */
	uint64_t endings[ENDINGS]; /* Of the stacks that end in it. */
	uint64_t last_sample;
};

struct bound_mapping {
	struct region region;
	struct binding *binding;
};

/* In microseconds too. */
struct health {
	uint64_t total, whole;
	uint64_t cut_bytes, cut_words, other_stack, unplaced;
	uint64_t frames[METHODS];
};

/* Set the first three members, which must outlive it, and zero the rest. */
struct resolver {
	struct profile *profile;
	struct search *search;
	struct notices *notices;

	VECTOR(struct binding *) bindings;
	struct health health;
	/* The rest is private. */
	VECTOR(struct bound_mapping *) bound; /* By mapping. Null until it is needed. */
	struct unwinder unwinder;
	const struct space *space;
	uint64_t samples;
};

/* Reads one profile into the model. */
bool resolver_read(struct resolver *resolver, const char *path, struct bytes contents,
		   struct error *err);

/* Finds the module of a mapping, the first time that it is asked. */
struct bound_mapping *resolver_bind(struct resolver *resolver, uint32_t mapping);

void resolver_deinit(struct resolver *resolver);
