/* Samples allocations so that every byte has the same chance: one of `size` bytes is taken with the
 * probability 1 - exp(-size / interval). It uses no floating point, which would change the
 * program's exception flags. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether to record the calling thread's next allocation. With an interval of 0, always. */
bool sampling_takes(uint32_t interval, size_t size);

/* The calling thread's next random number. */
uint32_t sampling_random(void);

/* How many calls there are up to the next one that is taken, if each has one chance in `interval`.
 */
uint32_t sampling_count(uint32_t interval);

/* How many bytes an allocation that was taken stands for, to within 1%. */
uint64_t sampling_weight(uint32_t interval, size_t size);

/* Returns the same number for similar sizes, so that each group gets its own row. Readers scale a
 * row up by its mean size, which is accurate only if its sizes are similar. */
uint32_t sampling_group(uint32_t interval, size_t size);
