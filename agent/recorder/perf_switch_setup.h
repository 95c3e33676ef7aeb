/* Chooses the events and the rings for context switches. */
#pragma once

#include "recorder/perf_events.h"

/* Comes once `sampling` is set. It sets `has_switches` if this kernel gives us all that is needed.
 */
void perf_choose_switches(struct perf_events *events);

/* Sets the sizes of the two rings that only waits need. */
void perf_size_switch_rings(const struct perf_events *events, uint32_t sizes[RING_ROLES]);
