/* --text, --modules and --threads: tables in the columns of Perl pprof. */
#include <inttypes.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/stacks.h"
#include "report/threads.h"

#define SMALLEST_IN_MEGABYTES (1 << 20)

static void print_total(FILE *out, const struct report *report)
{
	int64_t total = report->view.unfocused;

	fprintf(out, "Total: %s ", report_amount(report, total).text);
	text_print(out, report_unit(report), "");
	fputc('\n', out);
	if (report_is_in_megabytes(report) && total && ABS(total) < SMALLEST_IN_MEGABYTES)
		notice(report->notices,
		       "it is less than a megabyte in all; --show_bytes gives bytes");
}

static void print_table(FILE *out, const struct report *report, const struct tree *tree)
{
	row_list rows = report_rows(report, tree);
	double total = tree_whole(tree);
	int64_t running = 0;

	EACH (each, rows) {
		const struct row *row = *each;

		running += row->own;
		fprintf(out, "%8s %5.1f%% %5.1f%% %8s %5.1f%% ",
			report_amount(report, row->own).text, percent((double)row->own, total),
			percent((double)running, total),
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

	report_tree(report, &tree, true);
	print_total(out, report);
	if (report->options->stacks)
		stacks_print(out, report);
	print_table(out, report, &tree);
	tree_deinit(&tree);
	return true;
}

bool modules_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct tree tree;

	tree_build(&tree, &report->view, (struct labelling){ .granularity = BY_MODULE });
	print_total(out, report);
	print_table(out, report, &tree);
	tree_deinit(&tree);
	return true;
}

bool threads_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	thread_list threads = threads_rank(&report->view, NULL);
	double total = 0;

	EACH (each, threads)
		total += (double)ABS(each->count);
	print_total(out, report);
	fprintf(out, "%8s %6s %8s %8s %s\n", "cost", "share", "pid", "tid", "name");
	EACH (each, threads) {
		fprintf(out, "%8s %5.1f%% %8" PRIu64 " %8" PRIu64 " ",
			report_amount(report, each->count).text,
			percent((double)each->count, total), each->thread->pid, each->thread->tid);
		text_print(out, each->thread->name, "");
		fputc('\n', out);
		if (!each->thread->tid && !*each->thread->name)
			notice(report->notices,
			       "thread 0 stands for samples from a file that has no threads");
	}
	RELEASE(threads);
	return true;
}
