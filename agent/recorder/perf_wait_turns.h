/* The work on waits that is due by the clock, and not by a record: reading locks, taking stacks
 * from /proc, opening the windows of a storm and writing the threads' times. */
#pragma once

#include "recorder/perf_waits.h"

/* Comes right after the events were turned on, which began at that time. */
void wait_turns_start(struct perf_waits *waits, uint64_t time_us);

/* Comes after a drain that began at that time. Returns when the next turn is due. */
uint64_t wait_turns_take(struct perf_waits *waits, uint64_t drained_us);

/* Comes right before the events are turned off, and again after the last drain. */
void wait_turns_look_last(struct perf_waits *waits);
void wait_turns_finish(struct perf_waits *waits, uint64_t time_us);
