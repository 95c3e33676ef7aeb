/* Finds the site of each wait, and later tells the health figures how much each stack weighed. */
#pragma once

#include "profile/wait_ledger.h"
#include "resolve/health.h"
#include "resolve/kernel_leaves.h"
#include "resolve/traces.h"

/* How a site's stack was unwound. A wait's weight is known only after its sample. */
struct unwound_site {
	uint32_t site, snapshot_flags;
	bool lacks_callers;
	frame_list frames; /* One for each run of frames in one mapping. */
	struct unwound_stack stack;
};

/* A zeroed one is empty. */
struct wait_sites {
	struct map index, described;
	VECTOR(struct unwound_site) unwound;
};

void wait_sites_deinit(struct wait_sites *sites);

/* Returns the index of the site, which it adds to the profile if it is new. */
uint32_t wait_sites_find(struct wait_sites *sites, struct profile *profile,
			 struct kernel_leaves *leaves, struct traced_sample sample);

/* Call it once, after the ledger is finished. */
void wait_sites_count(const struct wait_sites *sites, const struct binder *binder,
		      struct health *health);
