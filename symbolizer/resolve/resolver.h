/* The parts that turn raw samples into a finished profile, set up to work together. The steps are:
 *
 * 1. ingest_profile() for each input, which drives the binder and counts the health figures.
 * 2. ingest_finish(), then names_resolve().
 * 3. summary_fill(), which adds to the model what the binder and the health figures know.
 * 4. advice_give(), which only writes notices. */
#pragma once

#include "resolve/ingest.h"

struct resolver {
	struct binder binder;
	struct health health, wait_health;
	struct ingest *ingest;
};

/* The resolver must not be moved, and all that it is given must outlive it. `progress` may be
 * null. */
void resolver_init(struct resolver *resolver, struct profile *profile, struct search *search,
		   struct notices *notices, struct progress *progress,
		   struct ingest_options options);

/* Also takes a zeroed resolver. */
void resolver_deinit(struct resolver *resolver);

static inline struct bound_mapping *resolver_bind(struct resolver *resolver, uint32_t mapping)
{
	return binder_bind(&resolver->binder, mapping);
}
