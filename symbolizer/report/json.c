/* --json. docs/reports.md lists its members. */
#include "report/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/heap_memory.h"
#include "profile/kernel.h"
#include "profile/processes.h"
#include "report/compare.h"
#include "report/formats.h"
#include "report/locks_json.h"
#include "report/processes.h"
#include "report/stack_rows.h"
#include "report/stops_json.h"
#include "report/waits_json.h"

void json_text(FILE *out, const char *before, const char *key, const char *text)
{
	fprintf(out, "%s\"%s\":", before, key);
	if (text)
		text_print_json(out, text);
	else
		fputs("null", out);
}

void json_flag(FILE *out, const char *key, bool value)
{
	fprintf(out, ",\"%s\":%s", key, value ? "true" : "false");
}

void json_number(FILE *out, const char *key, bool is_known, int64_t number)
{
	if (is_known)
		fprintf(out, ",\"%s\":%" PRId64, key, number);
	else
		fprintf(out, ",\"%s\":null", key);
}

void json_texts(FILE *out, const char *key, string_list texts)
{
	fprintf(out, ",\"%s\":[", key);
	EACH (text, texts) {
		fputs(json_comma(text - texts.at), out);
		text_print_json(out, *text);
	}
	fputc(']', out);
}

static void print_module(FILE *out, const struct tree *tree, const struct row *row)
{
	const struct profile *profile = tree->view->profile;
	const struct mapping *mapping =
		&profile->mappings.at[profile->locations.at[row->frame->location].mapping];
	struct module_status status = { .state = "named",
					.reason = "the profile came with its names" };

	if (mapping->module)
		status = profile->modules.at[mapping->module - 1];
	else if (strcmp(mapping->path, KERNEL_MODULE) == 0)
		status = (struct module_status){ .state = "no file", .reason = "" };
	json_text(out, "{", "path", row->label);
	fprintf(out, ",\"own\":%" PRId64 ",\"cumulative\":%" PRId64, row->own, row->cumulative);
	json_text(out, ",", "status", status.state);
	json_text(out, ",", "reason", status.reason);
	json_text(out, ",", "file", status.file);
	json_text(out, ",", "debug_file", status.debug_file);
	json_text(out, ",", "next_step", status.next_step);
	fputc('}', out);
}

static void print_modules(FILE *out, const struct view *view)
{
	struct tree tree;
	ptrdiff_t count = 0;

	tree_build_rows(&tree, view, (struct labelling){ .granularity = BY_MODULE });

	row_list rows = tree_rank(&tree, false);

	fputs(",\n\"modules\":[", out);
	EACH (row, rows) {
		if (view->profile->locations.at[(*row)->frame->location].mapping == NO_MAPPING)
			continue;
		fputs(json_comma(count++), out);
		print_module(out, &tree, *row);
	}
	fputc(']', out);
	RELEASE(rows);
	tree_deinit(&tree);
}

static void print_health(FILE *out, const struct profile *profile)
{
	uint64_t lost = 0;

	EACH (recording, profile->recordings) {
		if (recording->is_base || recording->is_superseded)
			continue;
		lost += recording->heap.dropped_objects;
		for (size_t i = 0; i < LOSS_REASONS; i++)
			lost += recording->lost[i] * recording->period_us / profile->period_us;
	}
	EACH (capture, profile->captures)
		lost += capture->is_base ? 0 : capture->lost;
	if (profile->whole_percent < 0)
		fputs(",\n\"whole_percent\":null", out);
	else
		fprintf(out, ",\n\"whole_percent\":%.1f", profile->whole_percent);
	fprintf(out, ",\"lost\":%" PRIu64, lost);
	json_texts(out, "remarks", profile->remarks);
}

static void print_memory(FILE *out, const struct profile *profile)
{
	const struct heap_memory memory = heap_memory_of(profile);
	const bool has_parts = memory.anonymous && !profile->kind.is_at_peak;

	if (!memory.dumps)
		return;
	fprintf(out, ",\n\"memory\":{\"malloc\":%" PRId64, memory.allocated);
	json_number(out, "mmap", memory.counts_mmap || memory.mapped, memory.mapped);
	json_number(out, "peak", memory.peak, memory.peak);
	json_number(out, "peak_time_us", memory.dumps == 1 && memory.peak_time_us,
		    (int64_t)memory.peak_time_us);
	json_number(out, "highest_resident", memory.highest_resident, memory.highest_resident);
	json_number(out, "resident", memory.resident && !profile->kind.is_at_peak, memory.resident);
	json_number(out, "anonymous", has_parts, memory.anonymous);
	json_number(out, "agent", has_parts, memory.own);
	json_number(out, "explained", has_parts, heap_memory_explained(&memory));
	json_number(out, "unexplained", has_parts, heap_memory_unexplained(&memory));
	fputc('}', out);
}

void json_summary(FILE *out, const struct report *report, thread_list threads)
{
	const struct profile *profile = report->profile;

	json_text(out, "", "program", report->title);
	json_text(out, ",", "kind", profile->kind.tag);
	json_text(out, ",", "value", profile->kind.types[report->view.type].name);
	json_text(out, ",", "unit", profile->kind.types[report->view.type].unit);
	fprintf(out, ",\"total\":%" PRId64 ",\"is_difference\":%s", report->view.total,
		report->view.has_base ? "true" : "false");
	if (profile->kind.is_time)
		fprintf(out, ",\"period_us\":%" PRIu64, profile->period_us);
	if (profile->kind.is_allocations)
		print_memory(out, profile);
	print_health(out, profile);
	fputs(",\n\"threads\":[", out);
	EACH (each, threads) {
		fprintf(out, "%s{\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"count\":%" PRId64,
			json_comma(each - threads.at), each->thread->pid, each->thread->tid,
			each->count);
		json_text(out, ",", "name", each->thread->name);
		if (each->process->is_named)
			json_text(out, ",", "process", each->process->name);
		fputc('}', out);
	}
	fputc(']', out);
	print_modules(out, &report->view);
}

static void print_facts(FILE *out, const struct tree *tree, const struct row *row,
			struct descriptions *descriptions)
{
	const struct description *description = describe_row(descriptions, row);
	const struct profile *profile = tree->view->profile;
	const struct location *location = &profile->locations.at[row->frame->location];
	const char *kernel_module = kernel_module_in(tree_function(tree, row)->system_name);
	const uint32_t mapping = location->mapping;

	fprintf(out, ",\"inlined\":%s", tree_function(tree, row)->inlined ? "true" : "false");
	json_text(out, ",", "module",
		  mapping == NO_MAPPING ? NULL : profile->mappings.at[mapping].path);
	if (kernel_module && location_is_in_kernel(profile, location))
		json_text(out, ",", "kernel_module", kernel_module);
	json_text(out, ",", "file", row->frame->file);
	fprintf(out, ",\"unnamed\":%s", tree_function(tree, row)->unnamed ? "true" : "false");
	json_text(out, ",", "description", description ? description->text : NULL);
}

void json_function(FILE *out, const struct tree *tree, const struct row *row,
		   struct descriptions *descriptions)
{
	const struct function *function = tree_function(tree, row);

	json_text(out, "", "name", function->name);
	if (function->unabridged)
		json_text(out, ",", "full_name", function->unabridged);
	print_facts(out, tree, row, descriptions);
}

static void print_stacks(FILE *out, const struct tree *tree, const size_t *indexes)
{
	node_list path = { 0 };
	ptrdiff_t count = 0;

	fputs(",\n\"stacks\":[", out);
	WALK (walk, tree) {
		if (walk.leaving || !tree->nodes.at[walk.node].own)
			continue;
		tree_path(tree, walk.node, &path);
		fprintf(out, "%s{\"count\":%" PRId64 ",\"rows\":[", json_comma(count++),
			tree->nodes.at[walk.node].own);
		EACH (node, path)
			fprintf(out, "%s%zu", node == path.at ? "" : ",",
				indexes[tree->nodes.at[*node].row]);
		fputs("]}", out);
	}
	fputc(']', out);
	RELEASE(path);
}

static void print_processes(FILE *out, const struct view *view)
{
	process_list processes = processes_rank(view, NULL);

	fputs(",\n\"processes\":[", out);
	EACH (each, processes) {
		fprintf(out,
			"%s{\"pid\":%" PRIu64 ",\"parent\":%" PRIu64 ",\"count\":%" PRId64
			",\"kernel\":%" PRId64,
			json_comma(each - processes.at), each->process->pid, each->process->parent,
			each->count, each->kernel);
		json_text(out, ",", "name", each->process->name);
		fputc('}', out);
	}
	fputc(']', out);
	RELEASE(processes);
}

/* In the unit of a sample's weight, at the profile's period. */
static void print_left_out(FILE *out, const struct profile *profile)
{
	double idle = 0, own = 0;

	EACH (capture, profile->captures) {
		const double weight = capture->is_base        ? 0
				      : profile->kind.is_time ? (double)capture->period_us /
									(double)profile->period_us
							      : 1;

		idle += weight * (double)capture->idle;
		own += weight * (double)capture->own;
	}
	fprintf(out, ",\n\"idle\":%.0f,\"recorder\":%.0f", idle, own);
}

bool json_write(FILE *out, const struct report *report, struct error *err)
{
	thread_list threads = threads_rank(&report->view, NULL);
	struct descriptions descriptions = descriptions_of(report);
	struct tree tree;

	report_tree(report, &tree, true);

	row_list rows = tree_rank(&tree, report->options->by_cumulative);
	size_t *indexes = allocate(tree.rows.count, sizeof(*indexes));

	/* In a difference, a row whose costs cancel out can still be on a stack. */
	EACH (row, tree.rows)
		if (!row->own && !row->cumulative &&
		    (report->view.has_base || report->profile->recordings.at->has_names))
			*PUSH(rows) = row;
	fputs("{\"version\":1,", out);
	json_summary(out, report, threads);
	if (processes_are_named(report->profile))
		print_processes(out, &report->view);
	if (report->profile->kind.is_backtrace)
		stops_print_json(out, report, false);
	else if (report->profile->captures.count)
		print_left_out(out, report->profile);
	stack_rows_print_json(out, report, SIZE_MAX);
	fputs(",\n\"rows\":[", out);
	EACH (row, rows) {
		indexes[*row - tree.rows.at] = (size_t)(row - rows.at);
		fprintf(out, "%s{\"own\":%" PRId64 ",\"cumulative\":%" PRId64,
			json_comma(row - rows.at), (*row)->own, (*row)->cumulative);
		json_text(out, ",", "label", (*row)->label);
		/* Scripts look functions up by this, so only the label is shortened. */
		json_text(out, ",", "name", function_full_name(tree_function(&tree, *row)));
		print_facts(out, &tree, *row, &descriptions);
		fputc('}', out);
	}
	fputc(']', out);
	print_stacks(out, &tree, indexes);

	const bool written = compare_print_json(out, report, err) &&
			     waits_print_json(out, report, err) &&
			     locks_print_json(out, report, err);

	fputs("}\n", out);
	free(indexes);
	RELEASE(rows);
	RELEASE(threads);
	descriptions_deinit(&descriptions);
	tree_deinit(&tree);
	return written;
}
