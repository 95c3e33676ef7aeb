/* --stack-use: a table of the threads' stacks, and the deepest call chain of each. */
#include <inttypes.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/stack_rows.h"
#include "report/threads.h"
#include "report/trace_print.h"

#define CHAINS 20

struct printer {
	FILE *out;
	const struct report *report;
	struct pool pool;
};

static const char *size_of(struct printer *printer, const char *bound, uint64_t bytes)
{
	return pool_format(&printer->pool, "%s%s", bound,
			   size_text((int64_t)bytes, printer->report->options->show_bytes).text);
}

static const char *share_of(struct printer *printer, const struct stack_row *row, uint64_t bytes)
{
	return row->record.size ? pool_format(&printer->pool, "%.1f%%",
					      percent((double)bytes, (double)row->record.size))
				: "";
}

static const char *touched_bound(uint64_t flags)
{
	if (flags & STACK_TOUCHED_AT_MOST)
		return flags & STACK_TOUCHED_AT_LEAST ? "~" : "<=";
	return flags & STACK_TOUCHED_AT_LEAST ? ">=" : "";
}

static void print_row(struct printer *printer, const struct stack_row *row)
{
	const struct stack_record *record = &row->record;
	const bool has_touched = record->flags & STACK_HAS_TOUCHED;

	fprintf(printer->out, "%11s %12s %6s %12s %6s %8" PRIu64 " %8" PRIu64 " ",
		record->size ? size_of(printer, "", record->size) : "?",
		has_touched ? size_of(printer, touched_bound(record->flags), record->touched) : "?",
		has_touched ? share_of(printer, row, record->touched) : "",
		row->deepest ? size_of(printer, record->top ? "" : ">=", row->depth) : "?",
		row->deepest ? share_of(printer, row, row->depth) : "", row->thread->pid,
		row->thread->tid);
	text_print(printer->out, row->thread->name, "");
	fputc('\n', printer->out);
}

static void print_warnings(struct printer *printer, stack_rows rows)
{
	const char *gap = "\n";

	EACH (row, rows) {
		const char *warning = stack_row_warning(row, &printer->pool);

		if (!warning)
			continue;
		fprintf(printer->out, "%sWarning: ", gap);
		text_print(printer->out, warning, "");
		fputc('\n', printer->out);
		gap = "";
	}
}

static void print_chain(struct printer *printer, const struct stack_row *row)
{
	const struct trace *trace = row->deepest;
	uint64_t outermost = 0;

	fprintf(printer->out, "\n%s of thread ",
		trace->role == TRACE_DEEPEST ? "The deepest sample" : "The stack");
	text_print(printer->out, thread_text(row->thread, &printer->pool), "");
	fputs(", with each frame's bytes:\n", printer->out);
	trace_print(printer->out, printer->report, trace, true);
	for (size_t i = trace->first_on_stack; i < trace->frames.count; i++)
		outermost = MAX(outermost, trace->frames.at[i].sp);
	if (outermost && row->record.top > outermost)
		fprintf(printer->out, "%*" PRIu64 "  from that frame to the top of the stack\n",
			TRACE_BYTES_WIDTH, row->record.top - outermost);
}

static void explain(const struct report *report, stack_rows rows)
{
	size_t unrecorded = 0, unsampled = 0, untouched = 0, unlimited = 0;
	uint64_t flags = 0;

	EACH (row, rows) {
		flags |= row->record.flags;
		unrecorded += !row->record.top;
		untouched += row->record.top && !(row->record.flags & STACK_HAS_TOUCHED);
		unlimited += row->record.top && !row->record.size;
		unsampled += !row->deepest;
	}
	if (unrecorded)
		notice(report->notices,
		       "the size and the touched part of %zu of %zu stack%s are unknown, as the "
		       "file has no record of them, so their depths count only the frames that "
		       "were found. %s",
		       unrecorded, rows.count, plural_s(rows.count),
		       report->profile->kind.is_backtrace ? "A thread has none while it is not on "
							    "its own stack, as in a coroutine"
		       : report->profile->extents.count
			       ? "A thread that soon ends may have none"
			       : "To get both, record with this version of crossprof's agents");
	if (unlimited)
		notice(report->notices,
		       "no size is known for %zu of %zu stack%s: there is no limit, or the file "
		       "does not "
		       "hold it, as a core does not hold `ulimit -s`",
		       unlimited, rows.count, plural_s(rows.count));
	if (untouched)
		notice(report->notices,
		       "the file does not say how much of %zu of %zu stack%s was touched",
		       untouched, rows.count, plural_s(rows.count));
	if (unsampled)
		notice(report->notices,
		       "there is no sample of %zu of %zu stack%s, so no call chain", unsampled,
		       rows.count, plural_s(rows.count));
	if (flags & STACK_TOUCHED_AT_MOST)
		notice(report->notices, "<= marks a stack whose pages may be in memory for another "
					"cause: it is locked "
					"or in huge pages, or an earlier thread had it");
	if (flags & STACK_TOUCHED_AT_LEAST)
		notice(report->notices, ">= marks a stack of which more may have been used, as "
					"when its thread ran on after the last look at it, or when "
					"a core shows only the pages that are not all zeros");
}

bool stack_use_write(FILE *out, const struct report *report, struct error *err)
{
	const struct profile *profile = report->profile;
	const double asked = report->options->nodecount;
	const size_t most = asked < 0 ? CHAINS : asked > 0 ? (size_t)asked : SIZE_MAX;
	struct printer printer = { .out = out, .report = report };
	size_t chains = 0;

	if (!profile->extents.count && !profile->traces.count)
		return fail(
			err,
			"%s: it records no stack's size and no stack pointer, so the use of its "
			"stacks is unknown. Give a CPU profile from crossprof's agents, a "
			"backtrace, "
			"a crash file or a core",
			profile->recordings.at->path);

	stack_rows rows = stack_rows_of(report);

	fprintf(out, "%11s %12s %6s %12s %6s %8s %8s %s\n", "size", "touched", "share", "deepest",
		"share", "pid", "tid", "name");
	EACH (row, rows)
		print_row(&printer, row);
	print_warnings(&printer, rows);
	EACH (row, rows)
		if (row->deepest && chains++ < most)
			print_chain(&printer, row);
	if (chains > most)
		fprintf(out, "\n%zu more threads have a call chain; --nodecount=0 shows all.\n",
			chains - most);
	explain(report, rows);
	RELEASE(rows);
	pool_deinit(&printer.pool);
	return true;
}
