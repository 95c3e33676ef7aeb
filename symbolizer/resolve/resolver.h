/* Turns raw samples into a finished profile: finds each module that the samples touch, finishes
 * the stacks, and names each distinct location once. */
#pragma once

#include "base/progress.h"
#include "profile/read.h"
#include "unwind/unwind.h"

/* A module, and what became of the samples in it. All figures are in microseconds, or
 * for other than CPU profiles in the value that is reported. */
struct binding {
	const char *path; /* On the board. */
	bool is_program, is_region;
	uint32_t recording; /* The first that has it. */
	unsigned build;     /* How many other builds of it the earlier recordings have. */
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

/* In the same unit. */
struct health {
	uint64_t total, whole;
	uint64_t cut_bytes, cut_words, other_stack, unplaced, no_stack, given_cut, file_cut;
	uint64_t frames[METHODS];
};

/* Set the first three members, which must outlive it, and any of the next eight. Zero the rest. */
struct resolver {
	struct profile *profile;
	struct search *search;
	struct notices *notices;

	struct progress *progress;
	const struct file_contents *file; /* The one that is being read. */
	const char *value_name;  /* Of the value that weighs `health`, if not the default one. */
	uint64_t from_us, to_us; /* If `to_us` is set, only samples between them are taken. */
	bool reads_base, has_no_stacks, compares_dumps;

	VECTOR(struct binding *) bindings;
	struct health health;
	/* The rest is private. */
	VECTOR(struct bound_mapping *) bound; /* By mapping. Null until it is needed. */
	struct map firsts;
	struct unwinder unwinder;
	const struct space *space;
	uint64_t samples;
};

/* Reads one profile into the model. */
bool resolver_read(struct resolver *resolver, const char *path, struct bytes contents,
		   struct error *err);

/* For a reader that profile_read() does not choose. */
struct reading resolver_reading(struct resolver *resolver);

/* Finds the module of a mapping, the first time that it is asked. */
struct bound_mapping *resolver_bind(struct resolver *resolver, uint32_t mapping);

void resolver_deinit(struct resolver *resolver);
