/* --disasm: annotated instructions, in the shape of Perl pprof's. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/kernel.h"
#include "profile/processes.h"
#include "report/disassembler.h"
#include "report/formats.h"
#include "unwind/frames.h"

#define NO_ROUTINE SIZE_MAX

struct cost {
	int64_t own, cumulative;
	VECTOR(const struct entry *) entries;
};

struct hit {
	uint64_t vaddr;
	const struct cost *cost;
};

/* One range of machine code. Instances of a template share a name, but each is a routine. */
struct routine {
	const char *name;
	struct code *code;
	struct span span;
	bool thumb;
	struct cost cost;
	VECTOR(struct hit) hits;
};

struct writer {
	FILE *out;
	const struct report *report;
	VECTOR(struct routine) routines;
	struct map routine_index;
	/* By location. */
	struct cost *costs;
	size_t *routine_of;     /* An index in `routines`, or NO_ROUTINE. */
	size_t sums, *last_sum; /* For each entry, the last sum that it was added to. */
	double whole;
	struct sources sources;
	struct pool pool;
};

static const char *outer_name(const struct profile *profile, const struct location *location)
{
	uint32_t outermost = location->first_frame + location->frame_count - 1;

	return profile->functions.at[profile->frames.at[outermost].function].name;
}

static void add_to_routine(struct writer *writer, uint32_t index)
{
	const struct report *report = writer->report;
	const struct location *location = &report->profile->locations.at[index];
	const char *name = outer_name(report->profile, location);
	const struct region *region = location->mapping == NO_MAPPING
					      ? NULL
					      : report->region_of(report->arg, location->mapping);
	uint64_t vaddr =
		region ? lookup_address(location->pc - region->bias, location->is_return) : 0;
	struct span span;

	if (!region || !region->code || !module_binary(region->code->module) ||
	    !disassembler_find_function(region->code, vaddr, &span)) {
		notice(report->notices, "%s cannot be disassembled: %s", name,
		       region && region->code && module_binary(region->code->module)
			       ? "it is not known where it starts and ends"
		       : location_is_in_kernel(report->profile, location)
			       ? "the profile has none of the kernel's code. --addresses gives the "
				 "cost of each instruction"
			       : "its binary is missing. Give it as PROGRAM, or with --sysroot");
		return;
	}

	bool is_new;
	union map_value *slot =
		map_insert(&writer->routine_index, (uintptr_t)region->code, span.start, &is_new);

	if (is_new) {
		slot->number = writer->routines.count;
		*PUSH(writer->routines) = (struct routine){
			.name = name, .code = region->code, .span = span, .thumb = location->thumb
		};
	}
	writer->routine_of[index] = (size_t)slot->number;
	/* It is not known which jump made this tail call, so only the whole routine has its cost.
	 */
	if (location->is_restored && !location->is_return)
		vaddr = UINT64_MAX;
	*PUSH(writer->routines.at[slot->number].hits) =
		(struct hit){ vaddr, &writer->costs[index] };
}

/* If only inlined code matches, the functions that hold it are shown. */
static bool find_routines(struct writer *writer)
{
	const struct view *view = &writer->report->view;
	const struct profile *profile = view->profile;
	bool *used = allocate(profile->locations.count, sizeof(*used));
	struct map outer_names = { 0 };

	for (uint32_t step = 0; step < view->steps.count; step++)
		used[view_frame(view, step)->location] =
			view_location(view, step)->pc < PC_FIRST_MARKER &&
			!kernel_is_call(profile, view_location(view, step));
	for (int inlined = 0; inlined < 2 && !outer_names.count; inlined++) {
		EACH (frame, profile->frames) {
			const struct function *function = &profile->functions.at[frame->function];
			const char *outer =
				outer_name(profile, &profile->locations.at[frame->location]);

			if (used[frame->location] && function->inlined == inlined &&
			    function_matches(writer->report->subject, function))
				map_add(&outer_names, (uintptr_t)outer, 0);
		}
	}
	for (uint32_t i = 0; i < profile->locations.count; i++) {
		writer->routine_of[i] = NO_ROUTINE;
		if (used[i] &&
		    map_find(&outer_names,
			     (uintptr_t)outer_name(profile, &profile->locations.at[i]), 0))
			add_to_routine(writer, i);
	}

	bool matched = outer_names.count;

	map_deinit(&outer_names);
	free(used);
	return matched;
}

static void charge(struct cost *cost, const struct entry *entry, bool is_leaf)
{
	cost->own += is_leaf ? entry->count : 0;
	if (cost->entries.count && cost->entries.at[cost->entries.count - 1] == entry)
		return;
	cost->cumulative += entry->count;
	*PUSH(cost->entries) = entry;
}

static void add_up(struct writer *writer)
{
	const struct view *view = &writer->report->view;

	EACH (entry, view->entries) {
		for (uint32_t step = entry->step; step != NO_STEP;
		     step = view->steps.at[step].caller) {
			uint32_t location = view_frame(view, step)->location;

			if (writer->routine_of[location] == NO_ROUTINE)
				continue;
			charge(&writer->costs[location], entry, step == entry->step);
			charge(&writer->routines.at[writer->routine_of[location]].cost, entry,
			       step == entry->step);
		}
	}
}

/* With recursion, a stack can pass several of the instructions, and still counts once. */
static void print_cost(struct writer *writer, const struct routine *routine, struct span span)
{
	const int width = report_width(writer->report, 6);
	struct cost sum = { 0 };

	writer->sums++;
	for (size_t i = RANK(routine->hits, span.end - 1);
	     i-- && routine->hits.at[i].vaddr >= span.start;) {
		sum.own += routine->hits.at[i].cost->own;
		EACH (entry, routine->hits.at[i].cost->entries) {
			size_t *last = &writer->last_sum[*entry - writer->report->view.entries.at];

			sum.cumulative += *last == writer->sums ? 0 : (*entry)->count;
			*last = writer->sums;
		}
	}
	fprintf(writer->out, "%*s %*s ", width, report_amount_or_dot(writer->report, sum.own).text,
		width, report_amount_or_dot(writer->report, sum.cumulative).text);
}

static struct frame source_of(struct writer *writer, const struct routine *routine, uint64_t vaddr)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	struct frame source = { .location = (uint32_t)(routine->hits.at->cost - writer->costs) };

	if (module_source_frames(routine->code->module, vaddr, frames) && frames->file) {
		source.file = pool_intern(&writer->pool, frames->file);
		source.line = frames->line;
	}
	return source;
}

static void print_source_line(struct writer *writer, const struct routine *routine,
			      const struct frame *source, struct span span)
{
	const char *text = source_line(sources_open(&writer->sources, source), source->line);

	print_cost(writer, routine, span);
	fprintf(writer->out, "%5u: ", source->line);
	text_print_source(writer->out, text ? text + strspn(text, " \t") : "(no source)");
	fputc('\n', writer->out);
}

static void print_code(struct writer *writer, const struct routine *routine, disassembly code)
{
	const char *file = "";
	address_list vaddrs = { 0 };

	EACH (line, code)
		*PUSH(vaddrs) = line->vaddr;
	module_prefetch(routine->code->module, vaddrs, true);
	RELEASE(vaddrs);
	for (size_t first = 0, end; first < code.count; first = end) {
		struct frame source = source_of(writer, routine, code.at[first].vaddr);

		for (end = first + 1; end < code.count; end++) {
			struct frame next = source_of(writer, routine, code.at[end].vaddr);

			if (next.file != source.file || next.line != source.line)
				break;
		}
		if (source.file != file) {
			fputs("-------------------- ", writer->out);
			text_print(writer->out, source.file ? source.file : "??", "");
			fputc('\n', writer->out);
			file = source.file;
		}
		if (source.line)
			print_source_line(
				writer, routine, &source,
				(struct span){ code.at[first].vaddr,
					       code.at[end - 1].vaddr + code.at[end - 1].size });
		for (const struct disassembled *line = &code.at[first]; line < code.at + end;
		     line++) {
			print_cost(writer, routine,
				   (struct span){ line->vaddr, line->vaddr + line->size });
			fprintf(writer->out, "   %8" PRIx64 ": ", line->vaddr);
			text_print_source(writer->out, line->text);
			fputc('\n', writer->out);
		}
	}
}

static bool print_routine(struct writer *writer, struct routine *routine)
{
	const struct report *report = writer->report;
	const int width = report_width(report, 6);
	disassembly code = { 0 };
	struct error err;

	if (!disassemble(routine->code, routine->span, routine->thumb, &writer->pool, &code,
			 &err)) {
		notice(report->notices, "%s cannot be disassembled: %s", routine->name, err.text);
		return false;
	}
	fputs("ROUTINE ====================== ", writer->out);
	text_print(writer->out, routine->name, "");
	fprintf(writer->out, "\n%*s %*s ", width, report_amount(report, routine->cost.own).text,
		width, report_amount(report, routine->cost.cumulative).text);
	text_print(writer->out, report_unit(report), "");
	fprintf(writer->out, " (flat, cumulative) %.1f%% of total\n",
		percent((double)routine->cost.cumulative, writer->whole));
	SORT(routine->hits, compare_first_u64);
	print_code(writer, routine, code);
	RELEASE(code);
	return true;
}

static int by_cost(const void *left, const void *right)
{
	const struct routine *a = left, *b = right;

	if (a->cost.cumulative != b->cost.cumulative)
		return COMPARE(b->cost.cumulative, a->cost.cumulative);
	return a->name != b->name ? strcmp(a->name, b->name)
				  : COMPARE(a->span.start, b->span.start);
}

bool disasm_write(FILE *out, const struct report *report, struct error *err)
{
	size_t locations = report->profile->locations.count;
	struct writer writer = { .out = out,
				 .report = report,
				 .costs = allocate(locations, sizeof(*writer.costs)),
				 .routine_of = allocate(locations, sizeof(*writer.routine_of)),
				 .last_sum = allocate(report->view.entries.count, sizeof(size_t)),
				 .sources = { .search = &report->options->sources,
					      .profile = report->profile,
					      .notices = report->notices } };
	bool matched = find_routines(&writer), printed = false;
	struct tree tree;

	report_tree(report, &tree, true);
	writer.whole = tree_whole(&tree);
	tree_deinit(&tree);
	add_up(&writer);
	SORT(writer.routines, by_cost);
	EACH (routine, writer.routines) {
		printed |= print_routine(&writer, routine);
		RELEASE(routine->hits);
		RELEASE(routine->cost.entries);
	}
	for (size_t i = 0; i < locations; i++)
		RELEASE(writer.costs[i].entries);
	free(writer.last_sum);
	RELEASE(writer.routines);
	map_deinit(&writer.routine_index);
	free(writer.costs);
	free(writer.routine_of);
	sources_deinit(&writer.sources);
	pool_deinit(&writer.pool);
	return printed ||
	       (matched ? fail(err, "--disasm: nothing that matches could be disassembled")
			: report_no_match(report, err));
}
