#include "report/report.h"

#include <math.h>

#include "base/text.h"
#include "profile/normalize.h"
#include "report/fold.h"
#include "report/name_pattern.h"
#include "report/processes.h"
#include "report/units.h"

/* Samples are compared by name and not by address, since two builds share no addresses. */
static int64_t drop_negative(struct view *view, enum granularity granularity)
{
	int64_t before = view->total;
	struct tree tree;
	size_t kept = 0;

	tree_build(&tree, view,
		   (struct labelling){ .granularity = granularity, .mark_inlined = true });
	EACH (entry, view->entries) {
		if (tree.nodes.at[tree.step_nodes[entry->step]].own >= 0)
			view->entries.at[kept++] = *entry;
		else
			view->total -= entry->count;
	}
	view->entries.count = kept;
	view->unfocused += view->total - before;
	tree_deinit(&tree);
	return view->total - before;
}

static void apply_options(struct report *report)
{
	const struct report_options *options = report->options;
	enum granularity positive_by = report->format->positive_by;
	struct view *view = &report->view;
	bool has_negative = false;

	view->has_full_names = report->format->keeps_full_names;
	if (options->fold_unnamed)
		fold_unnamed(view);
	if (report->format->roots_at_process && report->profile->has_several_processes)
		processes_root_stacks(view);
	if (report->profile->has_several_processes)
		processes_shorten_names(view, report->format->keeps_stacks_apart);
	EACH (entry, view->entries)
		has_negative |= entry->count < 0;
	if (has_negative && options->drop_negative)
		drop_negative(view, options->granularity);
	if (has_negative && positive_by && drop_negative(view, positive_by))
		notice(report->notices, "--%s cannot hold negative counts, so those are left out",
		       report->format->name);
	if (unit_called(options->unit) && !report_takes_unit(report))
		notice(report->notices, "--unit=%s cannot measure %s, so it changes nothing",
		       options->unit, report->profile->kind.types[view->type].name);
	/* A comparison has both totals in its table, and their difference would say nothing. */
	if (report->format->needs_base && view->entries.count)
		return;

	const struct amount all = report_size(report, view->unfocused);

	if (view->total != view->unfocused || (!view->entries.count && view->unfocused))
		notice(report->notices,
		       "the filters leave %s of %s%s. Percentages are of what they leave",
		       report_size(report, view->total).text, all.text,
		       unit_after(all, report_size_unit(report).text).text);
	else if (options->filter.process && !view->entries.count)
		notice(report->notices, "no process%s matches '%s'; --processes lists them",
		       options->filter.thread ? " with such a thread" : "",
		       options->filter.process);
	else if (options->filter.thread && !view->entries.count)
		notice(report->notices, "no thread matches '%s'; --threads lists them",
		       options->filter.thread);
}

static int count_digits(const struct view *view)
{
	double most = 1;

	EACH (entry, view->entries)
		most += fabs((double)entry->count);
	return (int)log10(most) + 1 + view->has_base;
}

bool report_needs_lines(const struct report_format *format, const struct report_options *options)
{
	const struct filter *filter = &options->filter;

	return !format->names_only || options->granularity != BY_FUNCTION || options->stacks ||
	       filter->focus || filter->ignore || filter->hide || filter->suppressions;
}

const char *report_value(const struct report_format *format, const struct report_options *options)
{
	return format->is_of_waits ? kind_waits.types[WAITS_MICROSECONDS].name
				   : options->filter.value;
}

static bool check_waits(const struct report *report, struct error *err)
{
	return !report->format->is_of_waits || report->profile->kind.has_waits ||
	       (report->format->takes_backtraces && report->profile->kind.is_backtrace) ||
	       fail(err,
		    "%s: it has no record of waits, so there is nothing for --%s to show. Record "
		    "them with `crossprof-agent --waits`, and a PROGRAM, --pid or --all",
		    report->profile->recordings.at->path, report->format->name);
}

static bool filter_and_write(FILE *out, struct report *report, struct error *err)
{
	const struct report_options *options = report->options;
	struct filter filter = options->filter;

	if (!check_waits(report, err))
		return false;
	if (!report->profile->kind.is_backtrace)
		filter.value = report_value(report->format, options);
	filter.keeps_every_value = report->format->keeps_every_value;

	bool written = view_build(&report->view, report->profile, &filter, err);

	report->subject = NULL;
	if (written && report->format->subject) {
		report->subject = name_pattern_compile(report->profile, options->subject,
						       report->format->name, err);
		written = report->subject;
	}
	if (written) {
		apply_options(report);
		report->count_digits = count_digits(&report->view);
		written = report->format->write(out, report, err);
		written &= pattern_check(report->subject, err);
	}
	pattern_free(report->subject);
	view_deinit(&report->view);
	return written;
}

bool report_write(FILE *out, struct report *report, struct error *err)
{
	struct profile scaled;

	if (!report->options->normalize)
		return filter_and_write(out, report, err);
	normalize_init(&scaled, report->unscaled);
	report->profile = &scaled;

	const bool written = filter_and_write(out, report, err);

	report->profile = report->unscaled;
	normalize_deinit(&scaled);
	return written;
}

struct labelling report_labelling(const struct report *report, bool mark_inlined)
{
	return (struct labelling){ report->options->granularity, mark_inlined,
				   report->options->show_addresses };
}

void report_tree(const struct report *report, struct tree *tree, bool mark_inlined)
{
	tree_build(tree, &report->view, report_labelling(report, mark_inlined));
}

row_list report_rows(const struct report *report, const struct tree *tree)
{
	const struct report_options *options = report->options;
	double least = options->nodefraction * tree_whole(tree);
	row_list rows = tree_rank(tree, options->by_cumulative);
	size_t kept = 0;

	EACH (row, rows)
		if (fabs((double)(*row)->cumulative) >= least &&
		    (options->nodecount <= 0 || (double)kept < options->nodecount))
			rows.at[kept++] = *row;
	rows.count = kept;
	return rows;
}

bool report_no_match(const struct report *report, struct error *err)
{
	return fail(err, "--%s: no function with samples matches '%s'", report->format->name,
		    report->options->subject);
}
