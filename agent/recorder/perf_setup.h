/* Finds out what this kernel allows this user, and chooses the events and the rings to suit. */
#pragma once

#include "recorder/perf_events.h"
#include "recorder/source.h"

/* `events` starts as zeros. It maps the rings, but attaches to nothing yet. */
enum source_verdict perf_setup(struct perf_events *events, struct recording *recording,
			       struct source_offer *offer);
