/* Random pauses, which keep the recorder from falling into step with the program. */
#pragma once

#include <stdint.h>

/* Returns a number below `bound`, which must be below 2^32. `state` may start as any value. */
static inline uint64_t jitter_below(uint32_t *state, uint64_t bound)
{
	*state = *state * 1664525 + 1013904223;
	return *state * bound >> 32;
}
