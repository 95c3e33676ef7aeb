/* Picks allocations so that every byte has the same chance: one of `size` bytes is taken with the
 * probability 1 - exp(-size / interval). It uses no floating point, whose flags are the program's.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether to record the calling thread's next allocation. With an interval of 0, always. */
bool sampling_takes(uint32_t interval, size_t size);

/* How many bytes an allocation that was taken stands for, to within 1%. */
uint64_t sampling_weight(uint32_t interval, size_t size);

/* Readers undo the sampling by a row's mean size, which is fair only among similar sizes. This
 * gives the same number to those. */
uint32_t sampling_group(uint32_t interval, size_t size);
