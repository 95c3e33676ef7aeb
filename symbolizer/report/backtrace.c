/* --backtrace: every thread's stack, or for many crashes, one stack of each group. */
#include <inttypes.h>

#include "base/text.h"
#include "report/deadlock_print.h"
#include "report/formats.h"
#include "report/lock_words.h"
#include "report/stop_words.h"
#include "report/trace_print.h"

struct printer {
	FILE *out;
	const struct report *report;
	struct report_locks all;
	unsigned doubts; /* The bits of those that have been printed. */
	struct pool pool;
	bool has_begun;
};

static void print_line(struct printer *printer, const char *text)
{
	text_print(printer->out, text, "");
	fputc('\n', printer->out);
	printer->has_begun = true;
}

static void begin_part(struct printer *printer)
{
	if (printer->has_begun)
		fputc('\n', printer->out);
}

static void print_lock(struct printer *printer, const struct trace *trace)
{
	const struct locks *locks = &printer->all.locks;
	const struct wait *wait = locks_wait_of_trace(locks, trace);
	const char *text = wait ? lock_wait_text(locks, wait, &printer->pool) : NULL;
	uint64_t unused;

	if (!text)
		return;
	print_line(printer, pool_format(&printer->pool, "  It %s.", text));
	printer->doubts |= 1u << locks_main_holder(locks, wait, &unused).doubt;
}

static void print_trace(struct printer *printer, const struct stop *stop, const struct trace *trace)
{
	if (!trace)
		return;
	begin_part(printer);
	print_line(printer, pool_format(&printer->pool, "%s:",
					stop_heading(printer->report->profile, stop, trace,
						     &printer->pool)));
	print_lock(printer, trace);
	trace_print(printer->out, printer->report, trace, false);
}

static void print_threads(struct printer *printer, const struct stop *stop, size_t first)
{
	const struct profile *profile = printer->report->profile;
	const struct trace *shown = NULL;

	for (size_t i = first; i < stop->threads.count; i++) {
		const struct trace *trace = stop->threads.at[i];

		if (shown && traces_are_alike(shown, trace) && !printer->report->options->stacks) {
			print_line(printer,
				   pool_format(&printer->pool,
					       "%s: the same %sstack as thread %" PRIu64,
					       stop_heading(profile, stop, trace, &printer->pool),
					       trace->end == TRACE_WHOLE ? "" : "incomplete ",
					       profile->threads.at[shown->thread].tid));
			print_lock(printer, trace);
			continue;
		}
		print_trace(printer, stop, trace);
		shown = trace;
	}
}

/* Prints all but the threads that did not crash. Returns the index of the first of those. */
static size_t print_cause(struct printer *printer, const struct stop *stop, const char *file_label)
{
	string_list findings = stop_findings(printer->report->profile, stop, &printer->pool);

	print_line(printer, stop_title(stop, &printer->pool));
	print_line(printer,
		   pool_format(&printer->pool, "%s: %s", file_label, stop->recording->path));
	EACH (line, findings)
		print_line(printer, *line);
	RELEASE(findings);
	deadlocks_print(printer->out, &printer->all, stop->recording);
	if (stop->crashed && !stop_shows_crashed(stop))
		return 0;
	print_trace(printer, stop, stop->crashed);
	print_trace(printer, stop, stop->allocation);
	print_trace(printer, stop, stop->release);
	return stop->crashed != NULL;
}

static void print_group(struct printer *printer, const struct stops *stops,
			const struct stop_group *group)
{
	struct pool *pool = &printer->pool;
	const size_t count = group->members.count;
	const char *times = count > 1 && group->first
				    ? pool_format(pool, ", first at %s, last at %s",
						  stop_time_text(group->first, pool),
						  stop_time_text(group->last, pool))
				    : "";

	begin_part(printer);
	print_line(printer, pool_format(pool, "== Group %td: %zu crash%s (%.1f%%)%s",
					group - stops->groups.at + 1, count, count == 1 ? "" : "es",
					percent((double)count, (double)stops->crashes), times));
	if (group_caveat(group))
		print_line(printer, group_caveat(group));

	const size_t next = print_cause(printer, group->example, "Example");

	/* A filter that leaves only other threads asks for those. */
	if (printer->report->options->stacks || (group->example->crashed && !next))
		print_threads(printer, group->example, next);
}

static void print_groups(struct printer *printer, const struct stops *stops)
{
	const double most = printer->report->options->nodecount;
	const size_t shown =
		most > 0 ? MIN((size_t)most, stops->groups.count) : stops->groups.count;

	print_line(printer, stops_summary(stops, &printer->pool));
	for (size_t i = 0; i < shown; i++)
		print_group(printer, stops, &stops->groups.at[i]);
	if (shown < stops->groups.count)
		notice(printer->report->notices, "--nodecount leaves out %zu of the %zu groups",
		       stops->groups.count - shown, stops->groups.count);
}

bool backtrace_write(FILE *out, const struct report *report, struct error *err)
{
	const struct profile *profile = report->profile;
	struct printer printer = { .out = out, .report = report };
	struct stops stops;

	if (!profile->kind.is_backtrace)
		return fail(
			err,
			"%s: --backtrace needs a core, a crash file or a file from crossprof-agent "
			"--backtrace. For the stacks of a profile, use --text --stacks",
			profile->recordings.at->path);
	stops_build(&stops, report);
	report_locks_init(&printer.all, report);
	if (stops.crashes > 1)
		print_groups(&printer, &stops);
	else if (stops.skipped)
		print_line(&printer, stops_summary(&stops, &printer.pool));
	EACH (stop, stops.list) {
		if (stops.crashes > 1 && stop_is_crash(stop))
			continue;
		begin_part(&printer);
		print_threads(&printer, stop, print_cause(&printer, stop, "File"));
	}
	lock_advice_print(out, printer.doubts, true);
	report_locks_deinit(&printer.all);
	stops_deinit(&stops);
	pool_deinit(&printer.pool);
	return true;
}
