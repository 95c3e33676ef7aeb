/* --dot: the call graph, with the nodes, edges and legend of Perl pprof's. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/descriptions.h"
#include "report/formats.h"
#include "report/graph.h"

#define NODECOUNT 80
#define NODEFRACTION 0.005
#define EDGEFRACTION 0.001
#define MAXDEGREE 8
#define LINE_WIDTH 22
#define FACT_WIDTH 30
#define LONGEST_LABEL 200

struct drawing {
	FILE *out;
	const struct report *report;
	struct tree tree;
	struct descriptions descriptions;
	row_list rows;
	size_t *numbers; /* Indexed by row. */
	double scale;    /* The cost that is 100%. In a difference, gains and losses add up. */
	double largest_own;
	int64_t least_node, least_edge;
	size_t row_count;
};

static double or_default(double given, double usual)
{
	return given < 0 ? usual : given;
}

/*
 * Escapes the entities and backslashes that Graphviz would interpret. With `wrap`, a long name is
 * broken after "::", a space or a comma.
 */
static void print_text(struct drawing *drawing, const char *text, bool wrap)
{
	const char *start = text_visible(&drawing->tree.pool, text, "");
	size_t column = 0;

	for (const char *at = start; *at; at++, column++) {
		bool starts_character = (*at & 0xc0) != 0x80;

		if (starts_character && at - start >= LONGEST_LABEL) {
			fputs("...", drawing->out);
			break;
		}
		if (wrap && starts_character && column > 2 &&
		    ((column + strcspn(at, ": (,") > LINE_WIDTH &&
		      (starts_with(at - 2, "::") || strchr(" ,", at[-1]))) ||
		     column > 2 * LINE_WIDTH)) {
			fputs("\\n", drawing->out);
			column = 0;
		}
		if (*at == '"' || *at == '\\')
			fputc('\\', drawing->out);
		fputc(*at, drawing->out);
		if (*at == '&')
			fputs("amp;", drawing->out);
	}
}

/* From grey to red as a share grows, or to green as it falls. */
static void print_colour(const struct drawing *drawing, int64_t count, bool fill)
{
	double heat = sqrt(fmin(fabs((double)count) / drawing->scale, 1));
	double hue = count < 0 ? 0.36 : 0.11 * (1 - heat);

	fprintf(drawing->out, "\"%.3f %.3f %.3f\"", hue, fill ? 0.42 * heat : fmin(1.6 * heat, 1),
		fill ? 0.98 : 0.55 + (count < 0 ? 0 : 0.2 * heat));
}

static int by_size(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;
	int64_t size_a = MAX(ABS((*a)->cumulative), ABS((*a)->own));
	int64_t size_b = MAX(ABS((*b)->cumulative), ABS((*b)->own));

	return size_a != size_b ? COMPARE(size_b, size_a) : strcmp((*a)->label, (*b)->label);
}

/*
 * Half of the nodes are the rows with the most self cost. Otherwise, in a program with deep stacks,
 * all the nodes would be callers.
 */
static void choose_rows(struct drawing *drawing, bool *shown)
{
	const struct report_options *options = drawing->report->options;
	const struct row *all = drawing->tree.rows.at;
	double most = or_default(options->nodecount, NODECOUNT);
	row_list rows = tree_rank(&drawing->tree, false);
	size_t chosen = 0;

	EACH (row, rows)
		drawing->largest_own = fmax(drawing->largest_own, fabs((double)(*row)->own));
	drawing->scale = fmin(fmax(tree_whole(&drawing->tree), 1), 0x1p62);
	drawing->least_node =
		(int64_t)(drawing->scale * or_default(options->nodefraction, NODEFRACTION));
	drawing->least_edge =
		(int64_t)(drawing->scale * or_default(options->edgefraction, EDGEFRACTION));
	drawing->row_count = rows.count;
	for (; chosen < rows.count && (double)chosen < most / 2 &&
	       ABS(rows.at[chosen]->own) > drawing->least_node;
	     chosen++)
		shown[rows.at[chosen] - all] = true;
	SORT(rows, by_size);
	EACH (row, rows) {
		if (!shown[*row - all] && (most == 0 || (double)chosen < most) &&
		    MAX(ABS((*row)->cumulative), ABS((*row)->own)) > drawing->least_node) {
			shown[*row - all] = true;
			chosen++;
		}
		if (shown[*row - all]) {
			*PUSH(drawing->rows) = *row;
			drawing->numbers[*row - all] = drawing->rows.count;
		}
	}
	RELEASE(rows);
}

static void print_legend(struct drawing *drawing)
{
	const struct report *report = drawing->report;
	const char *unit = pool_intern(&drawing->tree.pool, report_size_unit(report).text);
	const char *type = report->profile->kind.types[report->view.type].name;
	FILE *out = drawing->out;

	fputs("digraph \"", out);
	print_text(drawing, report->title, false);
	fprintf(out, "; %s", report_size(report, report->view.unfocused).text);
	print_text(drawing, unit, false);
	fputs("\" {\nnode [width=0.375,height=0.25,fontname=\"Helvetica\",style=filled];\n"
	      "edge [fontname=\"Helvetica\",fontsize=11];\nranksep=0.3;\n"
	      "Legend [shape=box,fontsize=16,fillcolor=\"#f6f6f6\",color=\"#999999\",label=\"",
	      out);
	print_text(drawing, report->title, false);
	fputs("\\lTotal ", out);
	print_text(drawing, type, false);
	fprintf(out, ": %s\\lFocusing on: %s\\l", report_size(report, report->view.unfocused).text,
		report_size(report, report->view.total).text);
	fprintf(out, "Dropped nodes with <= %s abs(",
		report_size(report, drawing->least_node).text);
	print_text(drawing, type, false);
	fprintf(out, ")\\lDropped edges with <= %s", report_size(report, drawing->least_edge).text);
	print_text(drawing, unit, false);
	fprintf(out,
		"\\lShowing %zu of %zu nodes\\l\\lLarge text: much cost of its own\\l%s\\l"
		"Dashed: inlined\\lDotted: through nodes that are not shown\\l\"];\n",
		drawing->rows.count, drawing->row_count,
		report->view.has_base ? "Red: more than in the base. Green: less"
				      : "Red: much cost, with all that it calls");
}

/* Each fact is an item of a list, broken at spaces, so that none can pass for a part of the name.
 */
static void print_fact(struct drawing *drawing, const char *fact)
{
	for (const char *lead = "- "; *fact; lead = "  ") {
		size_t length = strcspn(fact, " ");

		while (fact[length] && length + 1 + strcspn(fact + length + 1, " ") <= FACT_WIDTH)
			length += 1 + strcspn(fact + length + 1, " ");
		fputs(lead, drawing->out);
		print_text(drawing, pool_intern_bytes(&drawing->tree.pool, fact, length), false);
		fputs("\\l", drawing->out);
		fact += length + (fact[length] == ' ');
	}
}

static void print_node(struct drawing *drawing, const struct row *row)
{
	const struct report *report = drawing->report;
	const struct description *description = describe_row(&drawing->descriptions, row);
	double total = drawing->scale;
	FILE *out = drawing->out;

	fprintf(out, "N%zu [label=\"", drawing->numbers[row - drawing->tree.rows.at]);
	print_text(drawing, row->label, true);
	fprintf(out, "\\n%s (%.1f%%)\\r", report_size(report, row->own).text,
		percent((double)row->own, total));
	if (row->cumulative != row->own)
		fprintf(out, "of %s (%.1f%%)\\r", report_size(report, row->cumulative).text,
			percent((double)row->cumulative, total));
	for (size_t i = 0; description && i < description->count; i++)
		print_fact(drawing, description->facts[i]);
	fprintf(out, "\",shape=box,fontsize=%.1f,color=",
		10 + 20 * sqrt(fabs((double)row->own) / fmax(drawing->largest_own, 1)));
	print_colour(drawing, row->cumulative, false);
	fputs(",fillcolor=", out);
	print_colour(drawing, row->cumulative, true);
	fputs(report->options->heapcheck && row->own ? ",peripheries=3];\n" : "];\n", out);
}

static void print_edge(const struct drawing *drawing, const struct edge *edge)
{
	double share = fmin(fabs((double)edge->weight) / drawing->scale, 1);
	struct amount label = report_size(drawing->report, edge->weight);

	fprintf(drawing->out, "N%zu -> N%zu [label=\"  %s\", weight=%d, penwidth=%.2f, color=",
		drawing->numbers[edge->from - drawing->tree.rows.at],
		drawing->numbers[edge->to - drawing->tree.rows.at], label.text,
		1 + (int)(99 * share), 1 + 4 * share);
	print_colour(drawing, edge->weight, false);
	fprintf(drawing->out, ", style=\"%s\"];\n",
		edge->indirect  ? "dotted"
		: edge->inlined ? "dashed"
				: "solid");
}

bool dot_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct drawing drawing = { .out = out,
				   .report = report,
				   .descriptions = descriptions_of(report) };

	report_tree(report, &drawing.tree, true);

	bool *shown = allocate(drawing.tree.rows.count, sizeof(*shown));

	drawing.numbers = allocate(drawing.tree.rows.count, sizeof(*drawing.numbers));
	choose_rows(&drawing, shown);

	edge_list edges = graph_edges(&drawing.tree, shown);

	graph_thin(&drawing.tree, &edges, drawing.least_edge,
		   MAX(drawing.least_edge, drawing.least_node),
		   (size_t)or_default(report->options->maxdegree, MAXDEGREE));
	print_legend(&drawing);
	EACH (row, drawing.rows)
		print_node(&drawing, *row);
	EACH (edge, edges)
		print_edge(&drawing, edge);
	fputs("}\n", out);
	RELEASE(edges);
	RELEASE(drawing.rows);
	free(drawing.numbers);
	free(shown);
	tree_deinit(&drawing.tree);
	descriptions_deinit(&drawing.descriptions);
	return true;
}
