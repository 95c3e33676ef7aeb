/* Reads profiles into the model: takes each raw sample from a reader, has its stack unwound, and
 * stores it. Locations get their names later. */
#pragma once

#include "base/progress.h"
#include "resolve/health.h"

struct ingest_options {
	const char *value_name;  /* The value that weighs the health figures, or null. */
	uint64_t from_us, to_us; /* Unless `to_us` is 0, samples outside these times are dropped. */
	const char *event;       /* As in struct reading. */
	const struct kernel_file *kallsyms; /* Likewise. */
	bool keeps_deepest;                 /* Each thread's deepest sample gets a trace. */
	bool skips_stacks;                  /* See ingest_skips_stacks(). */
};

struct ingest_input {
	const char *path;
	const char *name; /* Tells a member of a bundle from the others, or is null. */
	struct bytes contents;
	const struct file_contents *file;    /* The file that holds `contents`, or null. */
	int64_t modified;                    /* When it was written, in seconds, or 0. */
	bool is_base;                        /* The profile is to be subtracted. */
	const struct mapping *fixed_program; /* As in struct reading, or null. */
	const struct kernel_file *kallsyms;  /* A bundle's, for use if the options have none. */
};

/* Whether a profile's CPU samples get no stacks. In other kinds, stacks decide what is counted. */
static inline bool ingest_skips_stacks(const struct profile_kind *kind, bool is_asked)
{
	return is_asked && (kind->is_time || kind->is_counter);
}

struct ingest;

/* `binder` and `health` must outlive it, and so must `progress`, which may be null. */
struct ingest *ingest_open(struct binder *binder, struct health *health, struct progress *progress,
			   struct ingest_options options);
void ingest_close(struct ingest *ingest);

/* Reads one profile, as profile_read() does. */
bool ingest_profile(struct ingest *ingest, struct ingest_input input, struct error *err);

/* Call it once, after the last input. It finishes the profile. `wait_health` gets the figures of
 * the stacks of waits, which are weighed by their time. */
void ingest_finish(struct ingest *ingest, struct health *wait_health);

/* Reads a list of addresses, as addresses_read() does. */
void ingest_addresses(struct ingest *ingest, struct bytes text, struct mapping program);
