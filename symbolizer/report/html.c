/*
 * --html: the files in assets/, with the profile embedded as JSON. page-data.js describes the
 * data.
 */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/naming.h"
#include "profile/processes.h"
#include "report/assets.h"
#include "report/caveats.h"
#include "report/formats.h"
#include "report/html_board.h"
#include "report/html_listings.h"
#include "report/html_reasons.h"
#include "report/html_samples.h"
#include "report/html_waits.h"
#include "report/json.h"
#include "report/series.h"
#include "report/short_names.h"
#include "report/stack_rows.h"
#include "report/stops_json.h"

#define MOST_STACKS 200

/* A tree with its nodes numbered in depth-first order, as the HTML report needs them. */
struct numbered {
	struct tree tree;
	uint32_t *numbers; /* Indexed by node. */
};

struct page {
	FILE *out;
	const struct report *report;
	struct numbered functions, lines;
	uint32_t *thread_indexes, *process_indexes;
	size_t *dump_indexes; /* Each recording's index among the dumps, plus one. */
	struct map files;     /* For html_file_number(). */
};

static void print_tree(FILE *out, const char *key, struct numbered *numbered)
{
	const struct tree *tree = &numbered->tree;
	uint32_t count = 0, depth = 0;

	numbered->numbers = allocate(tree->nodes.count, sizeof(*numbered->numbers));
	fprintf(out, ",\n\"%s\":[", key);
	WALK (walk, tree) {
		if (walk.leaving) {
			depth--;
			continue;
		}
		fprintf(out, "%s%" PRIu32 ",%" PRIu32, count ? "," : "", depth++,
			tree->nodes.at[walk.node].row);
		numbered->numbers[walk.node] = count++;
	}
	fputc(']', out);
}

static void print_rows(struct page *page)
{
	const struct tree *functions = &page->functions.tree, *lines = &page->lines.tree;
	uint32_t *function_of = allocate(lines->rows.count, sizeof(*function_of));
	struct descriptions descriptions = descriptions_of(page->report);
	const struct profile *profile = page->report->profile;
	struct reasons reasons = { 0 };
	FILE *out = page->out;

	fputs(",\n\"functions\":[", out);
	EACH (row, functions->rows) {
		uint32_t mapping = profile->locations.at[row->frame->location].mapping;

		fprintf(out, "%s{\"in_library\":%d,", json_comma(row - functions->rows.at),
			mapping != NO_MAPPING && !profile->mappings.at[mapping].is_program);
		if (function_naming(tree_function(functions, row)) == NAMING_MARKER)
			fputs("\"is_marker\":true,", out);
		short_names_print_json(out, functions, row);
		reasons_print_unnamed(out, &reasons, profile, row->frame);
		html_print_place(out, functions, row);
		json_function(out, functions, row, &descriptions);
		fputc('}', out);
	}
	for (size_t step = 0; step < functions->view->steps.count; step++)
		function_of[lines->nodes.at[lines->step_nodes[step]].row] =
			functions->nodes.at[functions->step_nodes[step]].row;
	fputs("],\n\"lines\":[", out);
	EACH (row, lines->rows) {
		fprintf(out, "%s[%" PRIu32 ",%" PRIu64 ",%u", row == lines->rows.at ? "" : ",",
			function_of[row - lines->rows.at],
			html_file_number(&page->files, row->frame->file), row->frame->line);
		reasons_print_no_line(out, &reasons, profile, row->frame);
		fputc(']', out);
	}
	fputc(']', out);
	json_texts(out, "reasons", reasons.texts);
	reasons_deinit(&reasons);
	free(function_of);
	descriptions_deinit(&descriptions);
}

static void print_dumps(struct page *page)
{
	dump_list dumps = series_order(page->report->profile);

	fputs(",\n\"dumps\":[", page->out);
	for (size_t first = 0, length; first < dumps.count; first += length) {
		length = series_run_length(dumps, first);
		for (size_t i = first; i < first + length; i++) {
			const struct recording *dump = dumps.at[i];

			page->dump_indexes[dump - page->report->profile->recordings.at] = i + 1;
			fprintf(page->out,
				"%s{\"run\":%zu,\"is_last\":%d,\"is_leak_check\":%d,\"time_us\":"
				"%" PRIu64 ",\"peak_bytes\":%" PRIu64,
				json_comma((ptrdiff_t)i), first, i + 1 == first + length,
				dump->heap.is_leak_check, dump->heap.time_us,
				dump->heap.peak_bytes);
			json_text(page->out, ",", "path", dump->path);
			fputc('}', page->out);
		}
	}
	fputc(']', page->out);
	RELEASE(dumps);
}

static page_sample_list list_samples(const struct page *page)
{
	const struct profile *profile = page->report->profile;
	page_sample_list samples = { 0 };

	EACH (entry, page->report->view.entries) {
		const struct sample *sample = entry->sample;
		const struct recording *recording = &profile->recordings.at[sample->recording];
		const size_t dump = page->dump_indexes[sample->recording];

		if (recording->is_superseded && !dump)
			continue;

		struct page_sample *added = PUSH(samples);

		*added = (struct page_sample){
			.function_node =
				page->functions
					.numbers[page->functions.tree.step_nodes[entry->step]],
			.line_node = page->lines.numbers[page->lines.tree.step_nodes[entry->step]],
			.thread = page->thread_indexes[sample->thread],
			.process = page->process_indexes[sample->process],
			.is_base = recording->is_base,
			.is_in_kernel = !sample->tally && sample_is_in_kernel(profile, sample),
			.slot = (uint32_t)(dump ? dump - 1
						: sample->time_us / MAX(profile->slot_us, 1)),
			.span = 1,
		};
		memcpy(added->values, sample->values, sizeof(added->values));
	}
	return samples;
}

static void print_samples(const struct page *page)
{
	const struct profile *profile = page->report->profile;
	page_sample_list samples = list_samples(page);
	const uint64_t slot_us =
		profile->slot_us * (profile->kind.has_waits ? page_samples_shrink(&samples) : 1);
	bool has_times = true;

	page_samples_print(page->out, samples, profile->kind.type_count);
	RELEASE(samples);
	EACH (recording, profile->recordings)
		has_times &= recording->has_times;
	fprintf(page->out, ",\n\"slot_us\":%" PRIu64 ",\"type\":%zu,\"types\":[",
		has_times ? slot_us : 0, page->report->view.type);
	for (size_t i = 0; i < profile->kind.type_count; i++) {
		json_text(page->out, i ? ",{" : "{", "name", profile->kind.types[i].name);
		json_text(page->out, ",", "unit", profile->kind.types[i].unit);
		fputc('}', page->out);
	}
	fputc(']', page->out);
}

static void print_caveats(FILE *out, const struct report *report)
{
	struct caveats caveats;

	caveats_find(&caveats, report);
	json_texts(out, "changes", caveats.changes);
	json_texts(out, "flaws", caveats.flaws);
	caveats_deinit(&caveats);
}

static void print_data(struct page *page)
{
	const struct view *view = &page->report->view;
	thread_list threads = threads_rank(view, page->thread_indexes);

	tree_build(&page->functions.tree, view, (struct labelling){ .mark_inlined = true });
	tree_build(&page->lines.tree, view,
		   (struct labelling){ .granularity = BY_LINE, .mark_inlined = true });
	fputc('{', page->out);
	json_summary(page->out, page->report, threads);
	fprintf(page->out, ",\n\"is_folded\":%d", page->report->options->fold_unnamed);
	print_caveats(page->out, page->report);
	html_print_board(page->out, view, page->process_indexes);
	if (view->profile->kind.is_backtrace) {
		stops_print_json(page->out, page->report, true);
		html_print_deadlocks(page->out, page->report);
	}
	if (view->profile->kind.has_waits)
		html_print_waits(page->out, page->report, threads);
	stack_rows_print_json(page->out, page->report, MOST_STACKS);
	print_rows(page);
	print_tree(page->out, "function_tree", &page->functions);
	print_tree(page->out, "line_tree", &page->lines);
	print_dumps(page);
	print_samples(page);
	html_print_listings(page->out, page->report, &page->files);
	fputc('}', page->out);
	RELEASE(threads);
}

bool html_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct page page = {
		.out = out,
		.report = report,
		.thread_indexes = allocate(report->profile->threads.count, sizeof(uint32_t)),
		.process_indexes = allocate(report->profile->processes.count, sizeof(uint32_t)),
		.dump_indexes = allocate(report->profile->recordings.count, sizeof(size_t))
	};

	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
	      out);
	text_print_xml(out, path_name(report->title));
	fprintf(out,
		" - crossprof</title>\n<style>\n%s</style>\n</head>\n<body>\n%s"
		"<script type=\"application/json\" id=\"data\">",
		asset_page_style, asset_page_body);
	print_data(&page);
	fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", asset_page_script);
	tree_deinit(&page.functions.tree);
	tree_deinit(&page.lines.tree);
	free(page.functions.numbers);
	free(page.lines.numbers);
	free(page.thread_indexes);
	free(page.process_indexes);
	free(page.dump_indexes);
	map_deinit(&page.files);
	return true;
}
