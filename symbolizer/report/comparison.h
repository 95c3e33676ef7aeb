/* Each row's cost before and after, run by run, for --compare, --json and --fail-above. */
#pragma once

#include "report/noise.h"
#include "report/report.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

/* Where the noise of a single run comes from. */
enum noise_source {
	NOISE_SAMPLING,
	NOISE_NONE,    /* Everything was counted. */
	NOISE_UNKNOWN, /* As for a time waited. */
};

struct change {
	struct observation sides[SIDES];
	bool is_noise; /* It cannot be told from chance, among all the rows of the table. */
};

struct compared_row {
	const char *label;
	const struct row *row; /* One of the tree's rows that it stands for. */
	bool is_focused;       /* It matches --focus. */
	bool is_unnamed_code;  /* It is the unnamed code of several builds, taken together. */
	struct change own, cumulative;
};

struct comparison {
	/* That of the caller, but with the view that is compared, in which nothing is scaled. */
	struct report report;
	struct tree tree;
	size_t runs[SIDES];
	enum noise_source noise;
	double scale;        /* Turns an observation's level into the value's unit, for one run. */
	struct change total; /* Of what the filters leave. */
	VECTOR(struct compared_row) rows;
};

/* The profile must have a base. The comparison must not be moved, and the caller calls
 * comparison_deinit() also on failure. */
bool comparison_build(struct comparison *comparison, const struct report *report,
		      struct labelling labelling, struct error *err);
void comparison_deinit(struct comparison *comparison);

/* Whether there are runs enough to have a spread. */
static inline bool comparison_has_spread(const struct comparison *comparison)
{
	return comparison->runs[BEFORE] + comparison->runs[AFTER] > 2;
}

static inline bool comparison_knows_noise(const struct comparison *comparison)
{
	return comparison->noise != NOISE_UNKNOWN || comparison_has_spread(comparison);
}

/* The mean of a run. With --normalize, the new side is scaled to the base's total. */
static inline double comparison_amount(const struct comparison *comparison,
				       const struct change *change, enum side side)
{
	return observation_level(&change->sides[side]) * comparison->scale;
}

static inline double comparison_growth(const struct comparison *comparison,
				       const struct change *change)
{
	return comparison_amount(comparison, change, AFTER) -
	       comparison_amount(comparison, change, BEFORE);
}

/* Its part of the total, from 0 to 1, over both sides. That says nothing of which side is larger.
 */
double comparison_share(const struct comparison *comparison, const struct change *change);

/* The growth as a percentage of the earlier cost. It is infinite if that was nothing. */
double change_percent(const struct change *change);

/* The chance of so large a rise, or of so large a fall, if nothing has really changed. */
double change_chance(const struct change *change);
