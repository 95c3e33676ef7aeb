/* How likely a change between two sets of runs is to be chance. docs/comparing.md states the model.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One cost, on one side of a comparison. */
struct observation {
	size_t runs;
	double sum; /* Over all the runs. */
	/* What the sum is compared in proportion to: the number of runs, or for a share the sum of
	 * the runs' totals. */
	double extent;
	double weight;  /* How much of the sum one independent sample stands for. 0 if it is exact.
			 */
	double scatter; /* The sum of the squares of each run's distance from what `sum` predicts.
			 */
	bool is_share;
};

/* The cost of a run, or the share. */
static inline double observation_level(const struct observation *observation)
{
	return observation->extent > 0 ? observation->sum / observation->extent : 0;
}

/* The chance of a rise at least this large from `from` to `to`, if nothing has really changed. */
double noise_chance(const struct observation *from, const struct observation *to);

/* The standard error of the difference between their levels. */
double noise_error(const struct observation *from, const struct observation *to);

/* The smallest rise in level that would have at most this chance, with the same runs. It is
 * infinite if there is none. */
double noise_least_rise(const struct observation *from, const struct observation *to,
			double chance);
