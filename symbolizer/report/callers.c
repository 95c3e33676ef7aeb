/* --tree and --peek: each function between its callers and its callees, in Go pprof's columns. */
#include "base/text.h"
#include "report/descriptions.h"
#include "report/formats.h"
#include "report/graph.h"

#define RULE "----------------------------------------------------------+-------------\n"
#define HEADINGS "      flat   flat%    sum%        cum    cum% calls calls% + context\n"

/* The edges into and out of each row, as linked lists. A link is an index in `edges`, plus one. */
struct links {
	edge_list edges;
	size_t *first[2], *next[2];
};

static void link_edges(struct links *links, const struct tree *tree)
{
	links->edges = graph_edges(tree, NULL);
	for (int outward = 0; outward < 2; outward++) {
		links->first[outward] = allocate(tree->rows.count, sizeof(size_t));
		links->next[outward] = allocate(links->edges.count, sizeof(size_t));
		for (size_t i = links->edges.count; i--;) {
			const struct edge *edge = &links->edges.at[i];
			size_t *first = &links->first[outward][(outward ? edge->from : edge->to) -
							       tree->rows.at];

			links->next[outward][i] = *first;
			*first = i + 1;
		}
	}
}

/* --tree keeps pprof's lines, so only --peek has descriptions. */
static void print_label(FILE *out, struct descriptions *descriptions, const struct row *row)
{
	const struct description *description =
		descriptions->report->subject ? describe_row(descriptions, row) : NULL;

	text_print(out, row->label, "");
	fputc('\n', out);
	for (size_t i = 0; description && i < description->count; i++) {
		fprintf(out, "%58s|       # ", "");
		text_print(out, description->facts[i], "");
		fputc('\n', out);
	}
}

static void print_edges(FILE *out, struct descriptions *descriptions, const struct links *links,
			size_t row, bool outward)
{
	const struct report *report = descriptions->report;

	for (size_t at = links->first[outward][row]; at; at = links->next[outward][at - 1]) {
		const struct edge *edge = &links->edges.at[at - 1];

		fprintf(out, "%49s %6.2f%% |   ", report_size(report, edge->weight).text,
			percent((double)edge->weight,
				(double)(outward ? edge->from : edge->to)->cumulative));
		print_label(out, descriptions, outward ? edge->to : edge->from);
	}
}

bool callers_write(FILE *out, const struct report *report, struct error *err)
{
	struct descriptions descriptions = descriptions_of(report);
	struct links links;
	struct tree tree;
	int64_t running = 0;
	bool found = false;

	report_tree(report, &tree, true);
	link_edges(&links, &tree);

	row_list rows = report_rows(report, &tree);
	double total = tree_whole(&tree);

	EACH (each, rows) {
		const struct row *row = *each;

		running += row->own;
		if (report->subject &&
		    !function_matches(report->subject, tree_function(&tree, row)))
			continue;
		if (!found) {
			fprintf(out, "Total: %s", report_size(report, report->view.unfocused).text);
			text_print(out, report_size_unit(report).text, "");
			fputs("\n" RULE HEADINGS RULE, out);
		}
		found = true;
		print_edges(out, &descriptions, &links, (size_t)(row - tree.rows.at), false);
		fprintf(out, "%10s %6.2f%% %6.2f%% %10s %6.2f%% %12s| ",
			report_size(report, row->own).text, percent((double)row->own, total),
			percent((double)running, total), report_size(report, row->cumulative).text,
			percent((double)row->cumulative, total), "");
		print_label(out, &descriptions, row);
		print_edges(out, &descriptions, &links, (size_t)(row - tree.rows.at), true);
		fputs(RULE, out);
	}
	for (int i = 0; i < 2; i++) {
		free(links.first[i]);
		free(links.next[i]);
	}
	RELEASE(links.edges);
	RELEASE(rows);
	tree_deinit(&tree);
	descriptions_deinit(&descriptions);
	return found || !report->subject || report_no_match(report, err);
}
