/*
 * --flamegraph: an SVG that is complete without its script, which adds zoom and search. The root is
 * at the top, so that a few deep stacks do not push the rest off the screen.
 */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "profile/processes.h"
#include "report/assets.h"
#include "report/descriptions.h"
#include "report/formats.h"

/* flame.js has the same four constants. */
#define WIDTH 1200
#define MARGIN 10
#define CHARACTER_WIDTH 6.7
#define NARROWEST_DESCRIPTION 140
#define SPAN (WIDTH - 2 * MARGIN)
#define ROW 17
#define HEAD 76
#define FOOT 10
/* Narrower frames are left out. It is far below a pixel, so that zooming has something to show. */
#define NARROWEST 1e-4

struct flame {
	FILE *out;
	const struct report *report;
	struct tree tree;
	struct descriptions descriptions;
	double *widths; /* Indexed by node. */
	double width, largest_change;
	size_t depth;
};

struct box {
	const char *name;
	const struct description *description; /* May be null. */
	double start, width;                   /* As shares of the whole. */
	size_t depth;
};

/* In a difference, a stack is as wide as its larger side, so that what has gone still shows. */
static void measure(struct flame *flame)
{
	const struct tree *tree = &flame->tree;
	double *widths = flame->widths = allocate(tree->nodes.count, sizeof(*widths));

	EACH (entry, tree->view->entries)
		widths[tree->step_nodes[entry->step]] += fmax((double)entry->count, 0);
	for (size_t i = 0; i < tree->nodes.count; i++)
		widths[i] = fmax(widths[i], widths[i] - (double)tree->nodes.at[i].own);
	for (size_t i = tree->nodes.count; i--;) {
		uint32_t parent = tree->nodes.at[i].parent;

		*(parent == NO_NODE ? &flame->width : &widths[parent]) += widths[i];
		flame->largest_change =
			fmax(flame->largest_change, fabs((double)tree->nodes.at[i].total));
	}
}

static bool is_drawn(const struct flame *flame, uint32_t node)
{
	return flame->widths[node] > 0 && flame->widths[node] >= NARROWEST * flame->width;
}

static void print_fill(const struct flame *flame, uint32_t index)
{
	const struct node *node = &flame->tree.nodes.at[index];
	const struct row *row = &flame->tree.rows.at[node->row];
	const struct profile *profile = flame->report->profile;
	const struct location *location = &profile->locations.at[row->frame->location];
	const uint32_t mapping = location->mapping;
	const char *name = tree_function(&flame->tree, row)->name;
	int shade = (int)(hash_bytes(name, strlen(name)) % 36);
	int red = 245, green = 140 + 2 * shade, blue = 85;

	if (flame->report->view.has_base) {
		int pale = 238 - (int)(150 * sqrt(fabs((double)node->total) /
						  fmax(flame->largest_change, 1)));

		red = node->total > 0 ? 245 : pale;
		blue = node->total < 0 ? 245 : pale;
		green = node->total < 0 ? (pale + 238) / 2 : pale;
	} else if (location->pc == PC_PROCESS) {
		red = 200 + shade / 2;
		green = 185 + shade / 2;
		blue = 235;
	} else if (profile->captures.count && location_is_in_kernel(profile, location)) {
		red = 140 + shade;
		green = 210;
		blue = 140 + shade;
	} else if (*name == '[') {
		red = green = blue = 205;
	} else if (mapping != NO_MAPPING && !profile->mappings.at[mapping].is_program) {
		red = 125 + shade;
		green = 180 + shade;
		blue = 225;
	}
	fprintf(flame->out, "#%02x%02x%02x", red, green, blue);
}

static void print_fitted(FILE *out, const char *name, double width)
{
	size_t room = (size_t)fmax((width - 6) / CHARACTER_WIDTH, 0), length = strlen(name);

	if (room < 3)
		return;

	size_t kept = length <= room ? length : room - 2;

	while (kept && (name[kept] & 0xc0) == 0x80)
		kept--;

	char *text = string_format("%.*s%s", (int)kept, name, kept < length ? ".." : "");

	text_print_xml(out, text);
	free(text);
}

static void begin_frame(const struct flame *flame, const struct box *box, int64_t count)
{
	const struct report *report = flame->report;
	FILE *out = flame->out;

	fprintf(out, "<g data-x=\"%.7f\" data-w=\"%.7f\"><title>", box->start, box->width);
	text_print_xml(out, box->name);
	fprintf(out, " (%s%s", report->view.has_base && count > 0 ? "+" : "",
		report_size(report, count).text);
	text_print_xml(out, report_size_unit(report).text);
	fprintf(out, ", %.2f%%)", percent((double)count, flame->width));
	if (box->description) {
		fputc('\n', out);
		text_print_xml(out, box->description->text);
	}
	fprintf(out, "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"",
		MARGIN + box->start * SPAN, HEAD + box->depth * ROW, box->width * SPAN, ROW - 1);
}

static void end_frame(struct flame *flame, const struct box *box)
{
	const char *name = text_visible(&flame->tree.pool, box->name, "");
	const double x = MARGIN + 3 + box->start * SPAN;
	const double indent = (double)(strlen(name) + 2) * CHARACTER_WIDTH;
	const size_t y = HEAD + box->depth * ROW + 12;
	FILE *out = flame->out;

	fprintf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", x, y);
	print_fitted(out, name, box->width * SPAN);
	if (box->description) {
		fprintf(out, "</text><text class=\"about\" x=\"%.2f\" y=\"%zu\">", x + indent, y);
		if (box->width * SPAN - indent >= NARROWEST_DESCRIPTION)
			print_fitted(out,
				     text_visible(&flame->tree.pool, box->description->text, ""),
				     box->width * SPAN - indent);
	}
	fputs("</text></g>\n", out);
}

/* Without `draw`, it only finds the depth. */
static void lay_out(struct flame *flame, bool draw)
{
	VECTOR(double) starts = { 0 }; /* Where the next frame starts, at each depth. */

	(void)PUSH(starts);
	WALK (walk, &flame->tree) {
		const struct node *node = &flame->tree.nodes.at[walk.node];
		const struct row *row = &flame->tree.rows.at[node->row];
		double start = starts.at[starts.count - 1],
		       width = flame->widths[walk.node] / fmax(flame->width, 1);

		if (walk.leaving) {
			starts.count--;
			continue;
		}
		starts.at[starts.count - 1] += width;
		if (!is_drawn(flame, walk.node)) {
			walk.leaving = true;
			continue;
		}
		flame->depth = MAX(flame->depth, starts.count);
		if (draw) {
			const struct box box = { row->label,
						 describe_row(&flame->descriptions, row), start,
						 width, starts.count };

			begin_frame(flame, &box, node->total);
			print_fill(flame, walk.node);
			end_frame(flame, &box);
		}
		*PUSH(starts) = start;
	}
	RELEASE(starts);
}

static void print_head(const struct flame *flame, size_t height)
{
	const struct report *report = flame->report;
	FILE *out = flame->out;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" width=\"%d\" "
		"height=\"%zu\">\n"
		"<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fdfdfb\"/>\n"
		"<text id=\"heading\" x=\"%d\" y=\"26\">",
		WIDTH, height, WIDTH, height, asset_flame_style, MARGIN);
	text_print_xml(out, path_name(report->title));
	fprintf(out, ": %s%s", report->view.has_base && report->view.total > 0 ? "+" : "",
		report_size(report, report->view.total).text);
	text_print_xml(out, report_size_unit(report).text);
	if (view_is_of_waits(&report->view) && report->view.type == WAITS_MICROSECONDS)
		fputs(" off the CPU", out);
	if (!report->profile->kind.is_time && !report->profile->kind.is_counter) {
		fputs(" of ", out);
		text_print_xml(out, report->profile->kind.types[report->view.type].name);
	}
	fprintf(out, "%s</text>\n<text class=\"note\" x=\"%d\" y=\"46\">%s</text>\n",
		report->view.has_base ? " against the base" : "", MARGIN,
		report->view.has_base ? "Red has grown and blue has shrunk. A stack is as wide as "
					"the larger of its two costs."
		: report->profile->captures.count
			? "Width is cost, and callers are above. Violet is a process, orange its "
			  "program, blue a library, green the kernel, grey unknown."
			: "Width is cost, and callers are above. Orange is the "
			  "program, blue a library, grey unknown.");
}

bool flame_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct flame flame = { .out = out,
			       .report = report,
			       .descriptions = descriptions_of(report) };
	const struct box all = { .name = "all", .width = 1 };

	report_tree(report, &flame.tree, true);
	measure(&flame);
	lay_out(&flame, false);

	size_t height = HEAD + (flame.depth + 1) * ROW + FOOT;

	print_head(&flame, height);
	fputs("<g id=\"frames\">\n", out);
	begin_frame(&flame, &all, report->view.total);
	fputs("#dddddd", out);
	end_frame(&flame, &all);
	lay_out(&flame, true);
	fprintf(out,
		"</g>\n<text id=\"status\" x=\"%d\" "
		"y=\"%d\"/>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
		MARGIN, HEAD - 9, asset_flame_script);
	free(flame.widths);
	tree_deinit(&flame.tree);
	descriptions_deinit(&flame.descriptions);
	return true;
}
