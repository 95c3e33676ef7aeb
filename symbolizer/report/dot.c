/* --dot: the call graph, with the nodes, edges and legend of Perl pprof's. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/caveats.h"
#include "report/descriptions.h"
#include "report/fit.h"
#include "report/formats.h"
#include "report/graph.h"
#include "report/graph_nodes.h"
#include "report/short_names.h"

#define NODECOUNT 80
#define NODEFRACTION 0.005
#define EDGEFRACTION 0.001
#define MAXDEGREE 8
#define LINE_WIDTH 22
#define FACT_WIDTH 30
#define CAVEAT_WIDTH 100
#define LONGEST_LABEL 200

struct drawing {
	FILE *out;
	const struct report *report;
	struct tree tree;
	struct descriptions descriptions;
	row_list rows;
	size_t *numbers;    /* Indexed by row. */
	enum owner *owners; /* Likewise. */
	double scale;       /* The cost that is 100%. In a difference, gains and losses add up. */
	double largest_own;
	int64_t least_node, least_edge;
	size_t row_count;
};

static double or_default(double given, double usual)
{
	return given < 0 ? usual : given;
}

/* Whether a long name may be broken before `at`, which is at least two bytes into it. */
static bool is_break(const char *at)
{
	return starts_with(at - 2, "::") || strchr(" ,/", at[-1]) ||
	       (*at == '(' && at[1] != ')' && at[-1] != '.');
}

/* Escapes the entities and backslashes that Graphviz would interpret. With `wrap`, it breaks a long
 * name into lines. */
static void print_text(struct drawing *drawing, const char *text, bool wrap)
{
	struct pool *pool = &drawing->tree.pool;
	const char *start = fit_text(pool, text_visible(pool, text, ""), LONGEST_LABEL);
	size_t column = 0;

	for (const char *at = start; *at; at++, column++) {
		bool starts_character = (*at & 0xc0) != 0x80;

		if (wrap && starts_character && column > 2 &&
		    ((column + 1 + strcspn(at + 1, ": (,/") > LINE_WIDTH && is_break(at)) ||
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
	const int order = COMPARE(row_size(*b), row_size(*a));

	return order ? order : strcmp((*a)->label, (*b)->label);
}

/* Returns whether each row is shown. The caller frees the array. */
static bool *choose_rows(struct drawing *drawing)
{
	const struct report_options *options = drawing->report->options;
	const struct row *all = drawing->tree.rows.at;
	row_list rows = tree_rank(&drawing->tree, false);

	EACH (row, rows)
		drawing->largest_own = fmax(drawing->largest_own, fabs((double)(*row)->own));
	drawing->scale = fmin(fmax(tree_whole(&drawing->tree), 1), 0x1p62);
	drawing->least_node =
		(int64_t)(drawing->scale * or_default(options->nodefraction, NODEFRACTION));
	drawing->least_edge =
		(int64_t)(drawing->scale * or_default(options->edgefraction, EDGEFRACTION));
	drawing->row_count = rows.count;

	bool *shown = graph_choose_nodes(
		&drawing->tree, drawing->owners,
		(struct node_limits){ .most = (size_t)or_default(options->nodecount, NODECOUNT),
				      .least = drawing->least_node,
				      .fills_up = options->nodecount >= 0 });

	SORT(rows, by_size);
	EACH (row, rows) {
		if (!shown[*row - all])
			continue;
		*PUSH(drawing->rows) = *row;
		drawing->numbers[*row - all] = drawing->rows.count;
	}
	RELEASE(rows);
	return shown;
}

/* They are the graph's title, which no reader of the file can mistake for a node. */
static void print_caveats(struct drawing *drawing)
{
	struct pool *pool = &drawing->tree.pool;
	string_list lines = { 0 };
	struct caveats caveats;

	caveats_find(&caveats, drawing->report);
	EACH (text, caveats.changes)
		fit_lines(pool, text_visible(pool, *text, ""), CAVEAT_WIDTH, &lines);
	EACH (text, caveats.flaws)
		fit_lines(pool, text_visible(pool, *text, ""), CAVEAT_WIDTH, &lines);
	/* A large graph is first seen from afar. */
	if (lines.count)
		fprintf(drawing->out,
			"graph [labelloc=t,labeljust=l,fontname=\"Helvetica\",fontsize=%zu,"
			"fontcolor=\"#a03000\",label=\"",
			16 + MIN(drawing->rows.count, NODECOUNT) / 4);
	EACH (line, lines) {
		print_text(drawing, *line, false);
		fputs("\\l", drawing->out);
	}
	fputs(lines.count ? " \\l\"];\n" : "", drawing->out);
	RELEASE(lines);
	caveats_deinit(&caveats);
}

/* Without a source file, whose it is would be a guess. */
static bool is_bold(const struct drawing *drawing, const struct row *row)
{
	return drawing->owners[row - drawing->tree.rows.at] <= OWNER_USER_INLINE &&
	       row->frame->file && *row->frame->file;
}

static void print_legend(struct drawing *drawing)
{
	const struct report *report = drawing->report;
	const char *unit = pool_intern(&drawing->tree.pool, report_size_unit(report).text);
	const char *type = report->profile->kind.types[report->view.type].name;
	FILE *out = drawing->out;
	bool has_bold = false;

	EACH (row, drawing->rows)
		has_bold |= is_bold(drawing, *row);
	fputs("digraph \"", out);
	print_text(drawing, report->title, false);
	fprintf(out, "; %s", report_size(report, report->view.unfocused).text);
	print_text(drawing, unit, false);
	fputs("\" {\nnode [width=0.375,height=0.25,fontname=\"Helvetica\",style=filled];\n"
	      "edge [fontname=\"Helvetica\",fontsize=12];\nranksep=0.3;\n"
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
		"\\lShowing %zu of %zu nodes\\l\\lLarge text: much cost of its own\\l%s\\l%s"
		"Dashed: inlined\\lDotted: through nodes that are not shown\\l\"];\n",
		drawing->rows.count, drawing->row_count,
		report->view.has_base ? "Red: more than in the base. Green: less"
				      : "Red: much cost, with all that it calls",
		has_bold ? "Bold: from your own source files\\l" : "");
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

static void print_label(struct drawing *drawing, const struct row *row)
{
	struct pool *pool = &drawing->tree.pool;
	string_list shorter = short_names_of(pool, &drawing->tree, row);

	print_text(drawing,
		   fit_name(pool, text_visible(pool, row->label, ""), shorter, LONGEST_LABEL),
		   true);
	RELEASE(shorter);
}

static void print_node(struct drawing *drawing, const struct row *row)
{
	const struct report *report = drawing->report;
	const struct description *description = describe_row(&drawing->descriptions, row);
	double total = drawing->scale;
	FILE *out = drawing->out;

	fprintf(out, "N%zu [label=\"", drawing->numbers[row - drawing->tree.rows.at]);
	print_label(drawing, row);
	fprintf(out, "\\n%s (%.1f%%)\\r", report_size(report, row->own).text,
		percent((double)row->own, total));
	if (row->cumulative != row->own)
		fprintf(out, "of %s (%.1f%%)\\r", report_size(report, row->cumulative).text,
			percent((double)row->cumulative, total));
	for (size_t i = 0; description && i < description->count; i++)
		print_fact(drawing, description->facts[i]);
	fprintf(out, "\",shape=box,fontsize=%.1f,color=",
		13 + 15 * sqrt(fabs((double)row->own) / fmax(drawing->largest_own, 1)));
	print_colour(drawing, row->cumulative, false);
	fputs(",fillcolor=", out);
	print_colour(drawing, row->cumulative, true);
	fputs(is_bold(drawing, row) ? ",fontname=\"Helvetica-Bold\",penwidth=2" : "", out);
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

	drawing.owners = ownership_of(&drawing.tree);
	drawing.numbers = allocate(drawing.tree.rows.count, sizeof(*drawing.numbers));

	bool *shown = choose_rows(&drawing);
	edge_list edges = graph_edges(&drawing.tree, shown);

	graph_thin(&drawing.tree, &edges, drawing.least_edge,
		   MAX(drawing.least_edge, drawing.least_node),
		   (size_t)or_default(report->options->maxdegree, MAXDEGREE));
	print_legend(&drawing);
	print_caveats(&drawing);
	EACH (row, drawing.rows)
		print_node(&drawing, *row);
	EACH (edge, edges)
		print_edge(&drawing, edge);
	fputs("}\n", out);
	RELEASE(edges);
	RELEASE(drawing.rows);
	free(drawing.numbers);
	free(drawing.owners);
	free(shown);
	tree_deinit(&drawing.tree);
	descriptions_deinit(&drawing.descriptions);
	return true;
}
