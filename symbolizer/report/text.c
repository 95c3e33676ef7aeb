/* --text, --modules and --threads: tables in the columns of Perl pprof. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/stacks.h"
#include "report/thread_times.h"
#include "report/threads.h"

#define NAME_WIDTH 15 /* The kernel's limit for a thread's name. */

static void print_table(FILE *out, const struct report *report, const struct tree *tree)
{
	row_list rows = report_rows(report, tree);
	double total = tree_whole(tree);
	const int width = report_width(report, 8);
	int64_t running = 0;

	EACH (each, rows) {
		const struct row *row = *each;

		running += row->own;
		fprintf(out, "%*s %5.1f%% %5.1f%% %*s %5.1f%% ", width,
			report_amount(report, row->own).text, percent((double)row->own, total),
			percent((double)running, total), width,
			report_amount(report, row->cumulative).text,
			percent((double)row->cumulative, total));
		text_print(out, row->label, "");
		fputc('\n', out);
	}
	RELEASE(rows);
}

bool text_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct tree tree;

	tree_build_rows(&tree, &report->view, report_labelling(report, true));
	report_print_total(out, report);
	if (report->options->stacks)
		stacks_print(out, report);
	print_table(out, report, &tree);
	tree_deinit(&tree);
	return true;
}

bool modules_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct tree tree;

	tree_build_rows(&tree, &report->view, (struct labelling){ .granularity = BY_MODULE });
	report_print_total(out, report);
	print_table(out, report, &tree);
	tree_deinit(&tree);
	return true;
}

bool threads_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	thread_list threads = threads_rank(&report->view, NULL);
	const int width = report_width(report, 8);
	const bool shows_process = report->profile->has_several_processes;
	double total = 0;

	EACH (each, threads)
		total += (double)ABS(each->count);
	report_print_total(out, report);
	fprintf(out, "%*s %6s %8s %8s %s\n", width, "cost", "share", "pid", "tid",
		shows_process ? "name            process" : "name");
	EACH (each, threads) {
		fprintf(out, "%*s %5.1f%% %8" PRIu64 " %8" PRIu64 " ", width,
			report_amount(report, each->count).text,
			percent((double)each->count, total), each->thread->pid, each->thread->tid);
		text_print(out, each->thread->name, "");
		if (shows_process) {
			fprintf(out, "%*s",
				(int)(NAME_WIDTH + 1 - strnlen(each->thread->name, NAME_WIDTH)),
				"");
			text_print(out, each->process->name, "");
		}
		fputc('\n', out);
		if (!each->thread->tid && !*each->thread->name && !each->process->is_named)
			notice(report->notices,
			       "thread 0 stands for samples from a file that has no threads");
	}
	if (view_is_of_waits(&report->view))
		thread_times_print(out, report, 0);
	RELEASE(threads);
	return true;
}
