/* Finds out what this kernel allows this user, and chooses the events and the rings to suit. */
#pragma once

#include "recorder/perf_events.h"
#include "recorder/source.h"

/* `events` starts as zeros. It maps the rings, but attaches to nothing yet. */
enum source_verdict perf_setup(struct perf_events *events, struct recording *recording,
			       struct source_offer *offer);

/* The part of that which sets `sampling` to a disabled dummy event with registers and a stack copy.
 * Returns 0 or a negative errno. */
long perf_choose_sample_fields(struct perf_events *events, uint32_t stack_bytes);
