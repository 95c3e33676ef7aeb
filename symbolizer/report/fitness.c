#include "report/fitness.h"

#include <string.h>

#include "base/text.h"
#include "profile/naming.h"
#include "profile/runs.h"

#define ENDS_EARLY (1u << NOTE_LEFT_LAST_THREAD | 1u << NOTE_LEFT_FOR_BROADCAST)
/* So much of a new function's cost must be unnamed in the base, for it to be the same code. */
#define LEAST_UNMATCHED 0.25

struct run_facts {
	bool has_samples, has_end, ends_early, is_leak_check;
};

static const char *what_it_measures(const struct view *view, const struct recording *recording)
{
	if (view->profile->kind.is_allocations)
		return recording->heap.is_leak_check ? "leaks" : "the whole heap";
	if (!view->profile->kind.is_time || view_is_of_waits(view))
		return "";
	if (recording->wall_clock)
		return "wall-clock time";
	return recording->is_user_time ? "user time" : "CPU time";
}

/* A converted profile has lost some of these facts. */
static bool check_kinds(const struct view *view, struct error *err)
{
	const struct recording *first = NULL;

	EACH (recording, view->profile->recordings) {
		if (recording->is_superseded || (recording->has_names && !recording->wall_clock &&
						 !recording->heap.is_leak_check))
			continue;
		first = first ? first : recording;
		if (strcmp(what_it_measures(view, first), what_it_measures(view, recording)) != 0)
			return fail(err,
				    "%s measures %s, but %s measures %s. Record both in one way",
				    first->path, what_it_measures(view, first), recording->path,
				    what_it_measures(view, recording));
	}
	return true;
}

static bool check_files(const struct profile *profile, struct error *err)
{
	EACH (recording, profile->recordings)
		if (recording->is_damaged)
			return fail(err,
				    "%s is cut short or damaged, so its cost is too low. Copy or "
				    "record it again",
				    file_of_recording(profile, recording)->name);
	return true;
}

static bool is_last_in_file(const struct profile *profile, const struct recording *recording)
{
	return recording == &profile->recordings.at[profile->recordings.count - 1] ||
	       recording[1].file != recording->file;
}

/* The caller frees the array. */
static struct run_facts *describe_runs(const struct view *view)
{
	const struct profile *profile = view->profile;
	struct run_facts *runs = allocate(profile->runs.count, sizeof(*runs));

	EACH (recording, profile->recordings) {
		const struct input_file *file = file_of_recording(profile, recording);

		if (recording->is_superseded)
			continue;
		/* A child that calls _exit leaves no end, so one file with an end will do. */
		runs[file->run].has_end |=
			!recording->is_unended && is_last_in_file(profile, recording);
		runs[file->run].ends_early |= (recording->notes & ENDS_EARLY) != 0;
		runs[file->run].is_leak_check |= recording->heap.is_leak_check;
	}
	EACH (sample, profile->samples) {
		const uint32_t run = run_of_sample(profile, sample);

		if (run != NO_RUN && (sample->tally != 0) == view_is_of_waits(view))
			runs[run].has_samples = true;
	}
	return runs;
}

static bool check_run(const struct comparison *comparison, const struct run *run,
		      struct run_facts facts, struct error *err)
{
	/* A leak check that finds nothing is the hoped-for result. */
	if (!facts.has_samples && !facts.is_leak_check)
		return fail(err, "%s has no %s, so there is nothing to compare", run->name,
			    view_is_of_waits(&comparison->report.view)        ? "waits"
			    : comparison->report.profile->kind.is_allocations ? "allocations"
									      : "samples");
	return (facts.has_end && !facts.ends_early) || comparison->report.options->normalize ||
	       fail(err,
		    "%s may not hold the whole run, since its recording did not end as it should. "
		    "Let the program exit or record with --duration, or compare shares with "
		    "--normalize",
		    run->name);
}

static bool check_runs(const struct comparison *comparison, struct error *err)
{
	const struct profile *profile = comparison->report.profile;
	struct run_facts *facts = describe_runs(&comparison->report.view);
	bool is_fit = true;

	EACH (run, profile->runs)
		is_fit = is_fit && check_run(comparison, run, facts[run - profile->runs.at], err);
	free(facts);
	return is_fit;
}

/* jemalloc, for one, writes zeros for a value that it does not count. */
static bool check_value(const struct comparison *comparison, struct error *err)
{
	const struct view *view = &comparison->report.view;
	const struct profile *profile = view->profile;
	const bool may_be_zero = profile->kind.is_allocations && view->type >= HEAP_INUSE_OBJECTS;
	bool has_some[SIDES] = { 0 };

	EACH (sample, profile->samples)
		has_some[profile->recordings.at[sample->recording].is_base ? BEFORE : AFTER] |=
			run_of_sample(profile, sample) != NO_RUN && sample->values[view->type];
	return (has_some[BEFORE] && has_some[AFTER]) ||
	       (may_be_zero && !comparison->report.options->normalize) ||
	       fail(err, "the %s has no %s, so there is nothing to compare",
		    has_some[BEFORE] ? "new profile" : "base",
		    profile->kind.types[view->type].name);
}

static bool is_in_other_build(const struct profile *profile, const struct location *location,
			      const struct location *other)
{
	return location->mapping != NO_MAPPING && other->mapping != NO_MAPPING &&
	       location->build != other->build &&
	       strcmp(profile_module_name(profile_compared_path(profile, location->mapping)),
		      profile_module_name(profile_compared_path(profile, other->mapping))) == 0;
}

/* The base's cost in another build of the frame's module, where one of the two has no name. */
static uint64_t unmatched_cost(const struct view *view, const struct frame *frame)
{
	const struct profile *profile = view->profile;
	const bool is_unnamed = profile->functions.at[frame->function].unnamed;
	bool *is_unmatched = allocate(profile->stacks.count, sizeof(*is_unmatched));
	uint64_t cost = 0;

	EACH (stack, profile->stacks) {
		const struct location *location = &profile->locations.at[stack->location];

		is_unmatched[stack - profile->stacks.at] =
			(stack->caller != NO_STACK && is_unmatched[stack->caller]) ||
			((is_unnamed || location_naming(profile, location) == NAMING_ADDRESS) &&
			 is_in_other_build(profile, location,
					   &profile->locations.at[frame->location]));
	}
	EACH (sample, profile->samples)
		if (is_unmatched[sample->stack] && run_of_sample(profile, sample) != NO_RUN &&
		    profile->recordings.at[sample->recording].is_base)
			cost += (uint64_t)sample->values[view->type];
	free(is_unmatched);
	return cost;
}

/* A function seems to be new if only one of the builds has a name for it. `known` keeps the
 * unmatched costs, which are the same for all the named functions of a mapping. */
static bool may_be_old(const struct comparison *comparison, const struct compared_row *row,
		       struct map *known)
{
	const struct profile *profile = comparison->report.profile;
	const struct change *change = &row->cumulative;
	const struct frame *frame = row->row->frame;
	bool is_new;

	if (change->sides[BEFORE].sum > 0 || change->is_noise)
		return false;

	union map_value *cost = map_insert(known, profile->locations.at[frame->location].mapping,
					   profile->functions.at[frame->function].unnamed, &is_new);

	if (is_new)
		cost->number = unmatched_cost(&comparison->report.view, frame);
	return (double)cost->number / (double)comparison->runs[BEFORE] >=
	       comparison_amount(comparison, change, AFTER) * LEAST_UNMATCHED;
}

static bool check_names(const struct comparison *comparison, struct map *known, struct error *err)
{
	const struct report_options *options = comparison->report.options;
	const bool chooses_all = options->normalize && !options->filter.focus;

	EACH (row, comparison->rows) {
		if (row->is_focused && row->is_unnamed_code)
			return fail(
				err,
				"--focus matches %s, whose offsets mean different things in the "
				"two builds. Give both builds unstripped",
				row->label);
		if ((row->is_focused || chooses_all) && may_be_old(comparison, row, known))
			return fail(
				err,
				"%s seems to be new, but only one build of its module has names. "
				"Give both builds unstripped",
				row->label);
	}
	return true;
}

static bool check_filters(const struct comparison *comparison, struct error *err)
{
	const struct report *report = &comparison->report;
	bool has_entries[SIDES] = { 0 }, has_leak_checks_only = true;

	EACH (recording, report->profile->recordings)
		has_leak_checks_only &= recording->heap.is_leak_check;
	EACH (entry, report->view.entries)
		has_entries[report->profile->recordings.at[entry->sample->recording].is_base
				    ? BEFORE
				    : AFTER] = true;
	if (!filter_chooses(&report->options->filter) ||
	    (has_entries[BEFORE] && has_entries[AFTER]))
		return true;
	if (has_leak_checks_only) {
		notice(report->notices, "the filters leave no leak in the %s",
		       has_entries[AFTER] ? "base" : "new profile");
		return true;
	}
	if (!has_entries[AFTER])
		return fail(
			err,
			"the filters leave nothing of %s. Check them against --text: a function "
			"may have been renamed, inlined or stripped",
			has_entries[BEFORE] ? "the new profile" : "either side");
	notice(report->notices, "the filters leave nothing of the base. What they choose is new, "
				"or has another name "
				"there, or none");
	return true;
}

bool fitness_check(const struct comparison *comparison, struct error *err)
{
	const struct view *view = &comparison->report.view;
	struct map known = { 0 };
	const bool is_fit = check_kinds(view, err) && check_files(view->profile, err) &&
			    check_runs(comparison, err) && check_value(comparison, err) &&
			    check_filters(comparison, err) && check_names(comparison, &known, err);

	map_deinit(&known);
	return is_fit;
}

double fitness_lost_percent(const struct comparison *comparison, enum side side)
{
	const struct profile *profile = comparison->report.profile;
	double lost = 0, kept = 0;

	EACH (recording, profile->recordings) {
		if (recording->is_superseded || recording->is_base != (side == BEFORE))
			continue;
		kept += (double)(recording->capture ? recording->interrupts : recording->periods);
		lost += (double)recording->heap.dropped_objects;
		/* These two are left out on purpose. */
		for (size_t i = 0; i < LOSS_REASONS; i++)
			lost += i == LOSS_FILTERED || i == LOSS_KERNEL ? 0
								       : (double)recording->lost[i];
	}
	EACH (capture, profile->captures)
		lost += capture->is_base == (side == BEFORE) ? (double)capture->lost : 0;
	EACH (sample, profile->samples)
		if (profile->kind.is_allocations && run_of_sample(profile, sample) != NO_RUN &&
		    profile->recordings.at[sample->recording].is_base == (side == BEFORE))
			kept += (double)sample->values[HEAP_ALLOC_OBJECTS];
	return percent(lost, lost + kept);
}
