/* Tells the user how far a profile can be trusted, why, and what would improve it.
 * docs/troubleshooting.md explains each message. */
#pragma once

#include "resolve/health.h"

struct advice_options {
	bool verbose;
	bool has_stacks;     /* False for a list of lone addresses. */
	bool compares_dumps; /* The report shows each heap dump, not only the last. */
	bool folds_unnamed;  /* --fold-unnamed is on. */
	bool shows_endings;  /* The report says why each stack of a backtrace stops. */
	bool is_excerpt;     /* --time is on. */
	bool offers_waits;   /* No report was named, so the user may not know of those for waits. */
	/* The figures of the waits, if the report shows those beside another value. Or null. */
	const struct health *added_waits;
	const char *value_name; /* As in the ingest options. */
};

/* Adds its lines to the binder's notices, and changes nothing else. Call summary_fill() first. */
void advice_give(const struct binder *binder, const struct health *health,
		 struct advice_options options);
