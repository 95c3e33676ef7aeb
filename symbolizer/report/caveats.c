#include "report/caveats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/fit.h"
#include "report/flaws.h"

#define LONGEST_VALUE 120
#define MOST_BASES 3
/* A --time with no end has one that is far beyond this. */
#define ENDLESS_SECONDS 1e8

static void add_flag(struct caveats *caveats, string_list *flags, const char *flag,
		     const char *value)
{
	struct pool *pool = &caveats->pool;

	if (value && *value)
		*PUSH(*flags) =
			pool_format(pool, "--%s=%s", flag,
				    fit_text(pool, text_visible(pool, value, ""), LONGEST_VALUE));
}

static const char *excerpt_text(struct pool *pool, const struct excerpt *excerpt)
{
	const double to = (double)excerpt->to_us / 1e6;

	return !excerpt->to_us ? NULL
			       : pool_format(pool, "%.10g,%s", (double)excerpt->from_us / 1e6,
					     to < ENDLESS_SECONDS ? pool_format(pool, "%.10g", to)
								  : " (to the end)");
}

/* Such as ": 40 of 100 samples (40.0%) are left". The base counts in neither figure. */
static const char *share_left(struct pool *pool, const struct report *report)
{
	const struct profile *profile = report->profile;
	const struct view *view = &report->view;
	const int64_t *left_out = profile->excerpt.left_out;
	int64_t left = 0, all = left_out[view->type];

	/* What lies outside --time is neither scaled nor, for waits, added up. And --drop_negative
	 * has removed entries of its own. */
	if ((profile->excerpt.to_us && (view_is_of_waits(view) || report->options->normalize)) ||
	    (view->has_base && report->options->drop_negative))
		return "";
	if (profile->kind.is_time && view->type == TIME_PERIODS)
		all = llround((double)left_out[TIME_MICROSECONDS] /
			      (double)MAX(profile->period_us, 1));
	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];

		all += recording->is_base || recording->is_superseded ? 0
								      : sample->values[view->type];
	}
	EACH (entry, view->entries)
		left += profile->recordings.at[entry->sample->recording].is_base ? 0 : entry->count;
	return pool_format(pool, ": %s of %s%s (%.1f%%) %sare left", report_size(report, left).text,
			   report_size(report, all).text, report_size_unit(report).text,
			   percent((double)left, (double)all),
			   view->has_base ? "of the new profile " : "");
}

static bool hides_any(const struct view *view)
{
	for (size_t i = 0; i < view->profile->frames.count; i++)
		if (view->hidden[i])
			return true;
	return false;
}

static void tell_of_filters(struct caveats *caveats, const struct report *report)
{
	const struct filter *filter = &report->options->filter;
	struct pool *pool = &caveats->pool;
	string_list flags = { 0 };

	add_flag(caveats, &flags, "focus", filter->focus);
	add_flag(caveats, &flags, "ignore", filter->ignore);
	add_flag(caveats, &flags, "process", filter->process);
	add_flag(caveats, &flags, "thread",
		 filter->only_thread ? pool_format(pool, "%" PRIu64, filter->only_thread->tid)
				     : filter->thread);
	add_flag(caveats, &flags, "time", excerpt_text(pool, &report->profile->excerpt));
	add_flag(caveats, &flags, "suppressions", filter->suppressions);
	if (flags.count)
		*PUSH(caveats->changes) =
			pool_format(pool, "Filtered by %s%s.", text_list(pool, flags, SIZE_MAX),
				    share_left(pool, report));
	flags.count = 0;
	add_flag(caveats, &flags, "hide", filter->hide);
	if (flags.count && hides_any(&report->view))
		*PUSH(caveats->changes) = pool_format(
			pool, "Frames are hidden by %s, and their cost goes to their callers.",
			*flags.at);
	RELEASE(flags);
}

static void tell_of_base(struct caveats *caveats, const struct report *report)
{
	struct pool *pool = &caveats->pool;
	string_list names = { 0 };
	struct map seen = { 0 };
	size_t base_runs = 0;

	EACH (run, report->profile->runs)
		base_runs += run->is_base;
	EACH (recording, report->profile->recordings)
		if (recording->is_base &&
		    map_add(&seen, (uintptr_t)pool_intern(pool, recording->path), 0))
			*PUSH(names) = recording->path;
	*PUSH(caveats->changes) = pool_format(pool, "This is the difference from the base, %s.",
					      text_list(pool, names, MOST_BASES));
	if (report->options->normalize)
		*PUSH(caveats->changes) =
			"The new profile is scaled to the base's total by --normalize.";
	else if (2 * base_runs != report->profile->runs.count)
		*PUSH(caveats->changes) =
			pool_format(pool, "Runs are added up, and the base has %zu against %zu.",
				    base_runs, report->profile->runs.count - base_runs);
	if (report->options->drop_negative)
		*PUSH(caveats->changes) =
			"Stacks that have shrunk are left out by --drop_negative.";
	RELEASE(names);
	map_deinit(&seen);
}

static bool has_unnamed(const struct profile *profile)
{
	EACH (function, profile->functions)
		if (function->unnamed)
			return true;
	return false;
}

void caveats_find(struct caveats *caveats, const struct report *report)
{
	*caveats = (struct caveats){ 0 };
	tell_of_filters(caveats, report);
	if (report->options->fold_unnamed && has_unnamed(report->profile))
		*PUSH(caveats->changes) =
			"Functions with no name are folded into their callers by --fold-unnamed.";
	if (report->view.has_base)
		tell_of_base(caveats, report);
	flaws_find(&report->view, &caveats->pool, &caveats->flaws);
}

void caveats_deinit(struct caveats *caveats)
{
	RELEASE(caveats->changes);
	RELEASE(caveats->flaws);
	pool_deinit(&caveats->pool);
}
