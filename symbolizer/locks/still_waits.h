/* Turns the labels of a backtrace's threads into waits and sightings. */
#pragma once

#include "locks/locks.h"
#include "shared/futex_labels.h"

/* All zeros if the thread has none, or is shown not to be in that call. */
struct futex_labels still_futex_of(const struct profile *profile, const struct trace *trace);

/* Fills `made_waits` and `traces`, with one of each for every thread. */
void still_waits_make(struct locks *locks);
