/*
 * --flamegraph: an SVG that is complete without its script, which adds zoom and search. The root is
 * at the top, so that a few deep stacks do not push the rest off the screen.
 */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "profile/processes.h"
#include "report/assets.h"
#include "report/caveats.h"
#include "report/descriptions.h"
#include "report/fit.h"
#include "report/flame_layout.h"
#include "report/formats.h"
#include "report/short_names.h"

/* flame.js has the same four constants. */
#define WIDTH 1200
#define MARGIN 10
#define CHARACTER_WIDTH 6.7
#define NARROWEST_DESCRIPTION 140
#define SPAN (WIDTH - 2 * MARGIN)
#define ROW 17
#define HEAD 76
#define FOOT 10
#define FIRST_CAVEAT 66
/* Caveats are in a monospace font, so that their lines are sure to fit. */
#define CAVEAT_COLUMNS 160
#define NOTABLE_SHARE 0.01

struct flame {
	FILE *out;
	const struct report *report;
	struct tree tree;
	struct flame_layout layout;
	struct descriptions descriptions;
	string_list caveat_lines;
	string_list *shorter; /* By row, once it has been drawn. */
	double largest_change;
	size_t top; /* Where the frames begin. */
};

/* Both strings are from text_visible(), and the second may be null. */
struct wording {
	const char *name, *description;
};

static void print_fill(const struct flame *flame, const struct box *box)
{
	const struct row *row = box->row;
	const struct profile *profile = flame->report->profile;
	const struct location *location = &profile->locations.at[row->frame->location];
	const uint32_t mapping = location->mapping;
	const char *name = tree_function(&flame->tree, row)->name;
	int shade = (int)(hash_bytes(name, strlen(name)) % 36);
	int red = 245, green = 140 + 2 * shade, blue = 85;

	if (flame->report->view.has_base) {
		int pale = 238 - (int)(150 * sqrt(fabs((double)box->count) /
						  fmax(flame->largest_change, 1)));

		red = box->count > 0 ? 245 : pale;
		blue = box->count < 0 ? 245 : pale;
		green = box->count < 0 ? (pale + 238) / 2 : pale;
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

static size_t room_in(double pixels)
{
	const size_t room = (size_t)fmax((pixels - 6) / CHARACTER_WIDTH, 0);

	return room < 3 ? 0 : room;
}

static const char *list_recursive(struct pool *pool, const struct box *box)
{
	const char *text = "through";

	for (size_t i = 0; i < MOST_RECURSIVE_NAMES && box->recursive[i]; i++)
		text = i + 1 == MOST_RECURSIVE_NAMES
			       ? pool_format(pool, "%s and others", text)
			       : pool_format(pool, "%s%s %s", text, i ? "," : "",
					     text_visible(pool, box->recursive[i]->label, ""));
	return text;
}

static struct wording wording_of(struct flame *flame, const struct box *box)
{
	struct pool *pool = &flame->tree.pool;
	const char *omitted =
		box->omission ? pool_format(pool, "up to %zu frame%s left out", box->most_omitted,
					    box->most_omitted > 1 ? "s" : "")
			      : NULL;

	if (box->omission == OMITS_RECURSION)
		return (struct wording){ pool_format(pool, "[recursion: %s]", omitted),
					 list_recursive(pool, box) };
	if (box->omission == OMITS_MIDDLE)
		return (struct wording){ pool_format(pool, "[%s]", omitted), NULL };
	if (box->omission == OMITS_NARROW)
		return (struct wording){ "[narrow frames left out]", NULL };
	if (!box->row)
		return (struct wording){ "all", NULL };

	const struct description *description = describe_row(&flame->descriptions, box->row);

	return (struct wording){ text_visible(pool, box->row->label, ""),
				 description ? text_visible(pool, description->text, "") : NULL };
}

/* The first frame of each name hands its shorter forms to the script, one to a line. */
static string_list print_shorter(struct flame *flame, const struct row *row)
{
	string_list *shorter = &flame->shorter[row - flame->tree.rows.at];

	if (shorter->count)
		return *shorter;
	*shorter = short_names_of(&flame->tree.pool, &flame->tree, row);
	EACH (form, *shorter) {
		const char *tab = strchrnul(*form, '\t');

		fputs(form == shorter->at ? " data-shorter=\"" : "&#10;", flame->out);
		text_print_xml(flame->out,
			       pool_intern_bytes(&flame->tree.pool, *form, (size_t)(tab - *form)));
		fputs(*tab ? "&#9;" : "", flame->out);
		text_print_xml(flame->out, *tab ? tab + 1 : "");
	}
	fputs(shorter->count ? "\"" : "", flame->out);
	return *shorter;
}

static void print_title(const struct flame *flame, struct wording wording, int64_t count)
{
	const struct report *report = flame->report;
	FILE *out = flame->out;

	fputs("<title>", out);
	text_print_xml(out, wording.name);
	fprintf(out, " (%s%s", report->view.has_base && count > 0 ? "+" : "",
		report_size(report, count).text);
	text_print_xml(out, report_size_unit(report).text);
	fprintf(out, ", %.2f%%)", percent((double)count, flame->layout.whole));
	if (wording.description) {
		fputc('\n', out);
		text_print_xml(out, wording.description);
	}
	fputs("</title>", out);
}

static void print_frame(struct flame *flame, const struct box *box)
{
	const struct wording wording = wording_of(flame, box);
	const double x = MARGIN + box->start * SPAN, pixels = box->width * SPAN;
	const double indent = (double)(fit_columns(wording.name) + 2) * CHARACTER_WIDTH;
	const size_t y = flame->top + box->depth * ROW;
	struct pool *pool = &flame->tree.pool;
	FILE *out = flame->out;

	fprintf(out, "<g data-x=\"%.7f\" data-w=\"%.7f\"", box->start, box->width);

	const string_list shorter = box->row ? print_shorter(flame, box->row) : (string_list){ 0 };

	fputs(box->omission ? " class=\"omitted\">" : ">", out);
	print_title(flame, wording, box->count);
	fprintf(out, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		pixels, ROW - 1);
	if (box->row)
		print_fill(flame, box);
	else
		fputs(box->omission ? "#f2f0e6" : "#dddddd", out);
	fprintf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", x + 3, y + 12);
	text_print_xml(out, fit_name(pool, wording.name, shorter, room_in(pixels)));
	if (wording.description) {
		fprintf(out, "</text><text class=\"about\" x=\"%.2f\" y=\"%zu\">", x + 3 + indent,
			y + 12);
		if (pixels - indent >= NARROWEST_DESCRIPTION)
			text_print_xml(
				out, fit_text(pool, wording.description, room_in(pixels - indent)));
	}
	fputs("</text></g>\n", out);
}

static void add_caveat(struct flame *flame, const char *text)
{
	struct pool *pool = &flame->tree.pool;

	fit_lines(pool, text_visible(pool, text, ""), CAVEAT_COLUMNS, &flame->caveat_lines);
}

static void list_caveats(struct flame *flame)
{
	const struct flame_layout *layout = &flame->layout;
	const bool is_folded = layout->shares[OMITS_RECURSION] > 0,
		   is_cut = layout->shares[OMITS_MIDDLE] > 0;
	struct caveats caveats;

	caveats_find(&caveats, flame->report);
	EACH (text, caveats.changes)
		add_caveat(flame, *text);
	EACH (text, caveats.flaws)
		add_caveat(flame, *text);
	if (is_folded || is_cut)
		add_caveat(flame,
			   pool_format(&caveats.pool,
				       "Stacks are up to %zu frames deep, so %s%s%s. Dashed frames "
				       "stand for what is left out.",
				       layout->deepest, is_folded ? "recursion is folded" : "",
				       is_folded && is_cut ? " and " : "",
				       is_cut ? "the deepest lose their middles" : ""));
	if (layout->is_coarse || layout->shares[OMITS_NARROW] >= NOTABLE_SHARE)
		add_caveat(
			flame,
			pool_format(
				&caveats.pool,
				"Frames below %g%% are left out. Dashed frames stand for them, and "
				"lead on to the functions in which their stacks end.",
				100 * layout->narrowest));
	caveats_deinit(&caveats);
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

static void print_caveats(const struct flame *flame)
{
	EACH (line, flame->caveat_lines) {
		fprintf(flame->out, "<text class=\"caveat\" x=\"%d\" y=\"%td\">", MARGIN,
			FIRST_CAVEAT + (line - flame->caveat_lines.at) * ROW);
		text_print_xml(flame->out, *line);
		fputs("</text>\n", flame->out);
	}
}

bool flame_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct flame flame = { .out = out,
			       .report = report,
			       .descriptions = descriptions_of(report) };

	report_tree(report, &flame.tree, true);
	flame.layout = flame_lay_out(&flame.tree);
	flame.shorter = allocate(flame.tree.rows.count, sizeof(*flame.shorter));
	EACH (box, flame.layout.boxes)
		flame.largest_change = fmax(flame.largest_change, fabs((double)box->count));
	list_caveats(&flame);
	flame.top = HEAD + flame.caveat_lines.count * ROW + (flame.caveat_lines.count ? 4 : 0);
	print_head(&flame, flame.top + (flame.layout.depth + 1) * ROW + FOOT);
	print_caveats(&flame);
	fputs("<g id=\"frames\">\n", out);
	print_frame(&flame, &(struct box){ .count = report->view.total, .width = 1 });
	EACH (box, flame.layout.boxes)
		print_frame(&flame, box);
	fprintf(out,
		"</g>\n<text id=\"status\" x=\"%d\" "
		"y=\"%zu\"/>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
		MARGIN, flame.top - 9, asset_flame_script);
	for (size_t i = 0; i < flame.tree.rows.count; i++)
		RELEASE(flame.shorter[i]);
	free(flame.shorter);
	RELEASE(flame.caveat_lines);
	RELEASE(flame.layout.boxes);
	tree_deinit(&flame.tree);
	descriptions_deinit(&flame.descriptions);
	return true;
}
