#include "report/comparison.h"

#include <math.h>

#include "report/fold.h"
#include "report/observations.h"
#include "report/processes.h"

/* The chance that equal builds show a rise beyond noise anywhere in a column, or a fall. */
#define TABLE_CHANCE 0.005
/* So much of it is shared equally among the rows, and the rest by cost. */
#define EQUAL_PART 0.25
#define NEARLY_ALL 0.95

double comparison_share(const struct comparison *comparison, const struct change *change)
{
	const struct change *total = &comparison->total;
	const double whole = fabs(observation_level(&total->sides[BEFORE])) +
			     fabs(observation_level(&total->sides[AFTER]));
	const double part = fabs(observation_level(&change->sides[BEFORE])) +
			    fabs(observation_level(&change->sides[AFTER]));

	return whole > 0 ? fmin(part / whole, 1) : 0;
}

static void mark_column(struct comparison *comparison, bool is_cumulative)
{
	double count = 0, weights = 0;

	EACH (row, comparison->rows) {
		const double share =
			comparison_share(comparison, is_cumulative ? &row->cumulative : &row->own);

		count += share > 0;
		weights += share * (1 - share);
	}
	EACH (row, comparison->rows) {
		struct change *change = is_cumulative ? &row->cumulative : &row->own;
		const double share = comparison_share(comparison, change);
		/* A row such as main only repeats the test of the total. */
		const double part = share >= NEARLY_ALL
					    ? 1
					    : EQUAL_PART / count + (1 - EQUAL_PART) * share *
									   (1 - share) / weights;

		change->is_noise = share == 0 || change_chance(change) > TABLE_CHANCE * part;
	}
}

bool comparison_build(struct comparison *comparison, const struct report *report,
		      struct labelling labelling, struct error *err)
{
	struct filter filter = report->options->filter;
	struct view *view = &comparison->report.view;

	*comparison = (struct comparison){ .report = *report };
	comparison->report.profile = report->unscaled;
	if (!report->profile->kind.is_backtrace)
		filter.value = report_value(report->format, report->options);
	if (!view_build(view, report->unscaled, &filter, err))
		return false;
	if (report->options->fold_unnamed)
		fold_unnamed(view);
	if (report->profile->has_several_processes)
		processes_shorten_names(view, false);
	tree_build(&comparison->tree, view, labelling);
	observations_make(comparison,
			  labelling.granularity == BY_FUNCTION && !labelling.show_addresses);
	mark_column(comparison, false);
	mark_column(comparison, true);
	comparison->total.is_noise = change_chance(&comparison->total) > TABLE_CHANCE;
	return true;
}

void comparison_deinit(struct comparison *comparison)
{
	RELEASE(comparison->rows);
	tree_deinit(&comparison->tree);
	view_deinit(&comparison->report.view);
}

double change_percent(const struct change *change)
{
	const double before = observation_level(&change->sides[BEFORE]);
	const double growth = observation_level(&change->sides[AFTER]) - before;

	if (before == 0)
		return growth == 0 ? 0 : copysign(INFINITY, growth);
	return 100 * growth / fabs(before);
}

double change_chance(const struct change *change)
{
	const struct observation *before = &change->sides[BEFORE], *after = &change->sides[AFTER];

	return fmin(noise_chance(before, after), noise_chance(after, before));
}
