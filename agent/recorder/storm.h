/* Bounds the cost of stacks when threads switch very often. Stacks are then taken only in short
 * windows, which open at random times so that they favour no part of the program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It starts as zeros. Times are as from sys_now(). */
struct storm {
	bool is_raging;
	bool is_between_windows; /* No stacks are to be taken now. */
	uint64_t next_change_us; /* While it rages, when a window next opens or closes. */
	/* The caller sets how long it takes to turn stacks on or off. */
	uint64_t change_cost_us;
	/* The rest is private. */
	uint64_t paid_until_us, counted_since_us;
	uint32_t switches, rate, random;
};

/* `switches` is how many there have been since the last call. */
void storm_update(struct storm *storm, uint32_t switches, uint64_t now_us);
