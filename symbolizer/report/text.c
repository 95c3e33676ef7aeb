/* --text, in the columns of Perl pprof. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/tree.h"

static int by_own(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return a->own != b->own ? COMPARE(b->own, a->own) : strcmp(a->label, b->label);
}

static int by_cumulative(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return a->cumulative != b->cumulative ? COMPARE(b->cumulative, a->cumulative)
					      : strcmp(a->label, b->label);
}

void text_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	double total = (double)profile->total;
	uint64_t running = 0;
	struct tree tree;

	tree_build(&tree, profile, options->granularity, true);
	SORT(tree.rows, options->by_cumulative ? by_cumulative : by_own);
	fprintf(out, "Total: %" PRIu64 " samples\n", profile->total);
	EACH (row, tree.rows) {
		if (!row->cumulative)
			continue;
		running += row->own;
		fprintf(out, "%8" PRIu64 " %5.1f%% %5.1f%% %8" PRIu64 " %5.1f%% ", row->own,
			percent((double)row->own, total), percent((double)running, total),
			row->cumulative, percent((double)row->cumulative, total));
		text_print(out, row->label, "");
		fputc('\n', out);
	}
	tree_deinit(&tree);
}
