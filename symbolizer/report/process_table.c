/* --processes: the cost of each process, and how much of that was in the kernel. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/processes.h"

/* Two runs share no pids, so a difference is by name. Otherwise the user can ask for every row. */
static process_list list_rows(const struct report *report)
{
	const struct report_options *options = report->options;
	process_list rows = processes_rank(&report->view, NULL);
	const size_t all = rows.count;

	if (report->view.has_base) {
		processes_group(&rows, true);
	} else if (options->nodecount != 0 && !options->filter.process) {
		processes_group(&rows, false);
		if (rows.count < all)
			notice(report->notices, "small processes of one name share a row; "
						"--process=NAME or --nodecount=0 lists each");
	}
	return rows;
}

/* Every wait ends in the kernel, and nothing is allocated there. */
static bool shows_kernel(const struct report *report)
{
	return !report->profile->kind.is_allocations && !view_is_of_waits(&report->view);
}

static bool shows_seconds(const struct report *report)
{
	return report->profile->kind.is_time && report->view.type != WAITS_COUNT;
}

static double seconds_of(const struct report *report, int64_t count)
{
	return (double)count *
	       (report->view.type == TIME_PERIODS ? (double)report->profile->period_us : 1) / 1e6;
}

static void print_row(FILE *out, const struct report *report, const struct process_cost *row,
		      double total)
{
	const int width = report_width(report, 8);

	fprintf(out, "%*s %5.1f%% ", width, report_amount(report, row->count).text,
		percent((double)row->count, total));
	if (shows_kernel(report))
		fprintf(out, "%*s %*s ", width,
			report_amount(report, row->count - row->kernel).text, width,
			report_amount(report, row->kernel).text);
	if (shows_seconds(report))
		fprintf(out, "%8.2f ", seconds_of(report, row->count));
	if (row->members == 1)
		fprintf(out, "%8" PRIu64 " ", row->process->pid);
	else
		fprintf(out, "%8s ", "-");
	text_print(out, row->process->name, "");
	if (row->members > 1 && !report->view.has_base)
		fprintf(out, " (%zu processes)", row->members);
	fputc('\n', out);
}

bool processes_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	const struct report_options *options = report->options;
	const int width = report_width(report, 8);
	process_list rows = list_rows(report);
	double total = 0;

	EACH (row, rows)
		total += fabs((double)row->count);
	report_print_total(out, report);
	fprintf(out, "%*s %6s ", width, "cost", "share");
	if (shows_kernel(report))
		fprintf(out, "%*s %*s ", width, "user", width, "kernel");
	fprintf(out, "%s%8s %s\n", shows_seconds(report) ? " seconds " : "", "pid", "name");
	EACH (row, rows) {
		if ((options->nodecount > 0 && (double)(row - rows.at) >= options->nodecount) ||
		    fabs((double)row->count) < options->nodefraction * total)
			break;
		print_row(out, report, row, total);
	}
	RELEASE(rows);
	return true;
}
