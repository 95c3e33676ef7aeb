/* Gives a wait the stack that the kernel has sampled at its switch. */
#pragma once

#include "recorder/perf_waits.h"

/* `ring` is at the record of a switch out. It uses up the samples until then, also if `waiter` is
 * null. */
void wait_stacks_take(struct perf_waits *waits, struct perf_ring *ring, struct waiter *waiter);

/* Whether no record that is still in the rings shows that the thread has run. */
bool wait_stacks_has_stood_still(struct perf_waits *waits, uint32_t tid);
