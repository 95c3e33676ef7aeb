/*
 * --callgrind: the cost of each line, and of each call from it. A profile does not know how often a
 * call was made, so the cost is also written as the call count, as pprof does.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/formats.h"

/* The cost of a line, or with `callee` of a call from it. */
struct cost {
	const struct function *function;
	const struct frame *frame, *callee;
	int64_t count;
};

struct writer {
	FILE *out;
	const struct profile *profile;
	struct map ids;   /* Maps a kind of name and a name to its number. */
	struct map homes; /* Maps a function's name to the frame that gives its file and module. */
	struct map shared, on_path, cost_index;
	VECTOR(struct cost) costs;
};

static const struct function *function_of(const struct writer *writer, const struct frame *frame)
{
	return &writer->profile->functions.at[frame->function];
}

/* Viewers tell functions apart by file and module too, so each name gets just one of each. */
static const struct frame *home_of(struct writer *writer, const struct frame *frame)
{
	union map_value *slot =
		map_slot(&writer->homes, (uintptr_t)function_of(writer, frame)->name, 0);

	return slot->pointer = slot->pointer ? slot->pointer : (void *)frame;
}

static void print_name(struct writer *writer, const char *key, const char *name)
{
	name = name && *name ? name : "??";

	union map_value *slot = map_slot(&writer->ids,
					 ends_with(key, "fn")   ? 0
					 : ends_with(key, "ob") ? 1
								: 2,
					 (uintptr_t)name);
	bool is_new = !slot->number;

	if (is_new)
		slot->number = writer->ids.count;
	fprintf(writer->out, "%s=(%" PRIu64 ")%s", key, slot->number, is_new ? " " : "");
	text_print(writer->out, is_new ? name : "", "");
	fputc('\n', writer->out);
}

static const char *path_of(const struct writer *writer, const struct frame *frame)
{
	uint32_t mapping = writer->profile->locations.at[frame->location].mapping;

	return mapping == NO_MAPPING ? NULL : writer->profile->mappings.at[mapping].path;
}

/* Code that was inlined into several modules belongs to none of them. */
static void find_shared(struct writer *writer)
{
	EACH (frame, writer->profile->frames) {
		const struct frame *home = home_of(writer, frame);

		if (path_of(writer, frame) != path_of(writer, home))
			map_slot(&writer->shared, (uintptr_t)home, 0)->number = 1;
	}
}

static const char *module_of(const struct writer *writer, const struct frame *home)
{
	return map_get(&writer->shared, (uintptr_t)home, 0).number ? NULL : path_of(writer, home);
}

static void add_cost(struct writer *writer, const struct row *row, const struct frame *callee,
		     int64_t count)
{
	union map_value *slot = map_slot(&writer->cost_index, (uintptr_t)row, (uintptr_t)callee);

	if (!slot->number) {
		*PUSH(writer->costs) =
			(struct cost){ function_of(writer, row->frame), row->frame, callee, 0 };
		slot->number = writer->costs.count;
	}
	writer->costs.at[slot->number - 1].count += count;
}

/* A call from one function to another counts once per sample, at its outermost line. */
static void collect_costs(struct writer *writer, const struct tree *tree)
{
	WALK (walk, tree) {
		const struct node *node = &tree->nodes.at[walk.node];
		const struct row *row = &tree->rows.at[node->row];

		if (!walk.leaving)
			add_cost(writer, row, NULL, node->own);
		if (node->parent == NO_NODE)
			continue;

		const struct row *caller = &tree->rows.at[tree->nodes.at[node->parent].row];
		const struct frame *from = home_of(writer, caller->frame),
				   *to = home_of(writer, row->frame);
		union map_value *slot = map_slot(&writer->on_path, (uintptr_t)from, (uintptr_t)to);

		slot->number = MAX(slot->number, 1) + (walk.leaving ? (uint64_t)-1 : 1);
		if (!walk.leaving && slot->number == 2 && from != to)
			add_cost(writer, caller, to, node->total);
	}
}

static int by_source_line(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;
	int order = strcmp(a->function->name, b->function->name);

	order = order ? order
		      : strcmp(a->frame->file ? a->frame->file : "",
			       b->frame->file ? b->frame->file : "");
	order = order ? order : COMPARE(a->frame->line, b->frame->line);
	return order ? order : COMPARE((uintptr_t)a->callee, (uintptr_t)b->callee);
}

static void print_costs(struct writer *writer)
{
	const struct frame *current = NULL;
	const char *file = NULL;

	EACH (cost, writer->costs) {
		const struct frame *home = home_of(writer, cost->frame);

		/* Viewers show a call only below a line that has a self cost, even if that is 0. */
		if (!cost->count && cost->callee)
			continue;
		if (home != current) {
			fputc('\n', writer->out);
			print_name(writer, "ob", module_of(writer, home));
			print_name(writer, "fl", home->file);
			print_name(writer, "fn", function_full_name(cost->function));
			current = home;
			file = home->file;
		}
		if (cost->frame->file != file)
			print_name(writer, "fi", cost->frame->file);
		file = cost->frame->file;
		if (cost->callee) {
			print_name(writer, "cob", module_of(writer, cost->callee));
			print_name(writer, "cfl", cost->callee->file);
			print_name(writer, "cfn",
				   function_full_name(function_of(writer, cost->callee)));
			fprintf(writer->out, "calls=%" PRId64 " %u\n", cost->count,
				cost->callee->line);
		}
		fprintf(writer->out, "%u %" PRId64 "\n", cost->frame->line, cost->count);
	}
}

/* The name of an event must be letters and digits. */
static void print_event(FILE *out, const struct report *report)
{
	const struct profile_kind *kind = &report->profile->kind;
	const char *name = kind->types[report->view.type].name;

	fputs("events: ", out);
	for (name = (kind->is_counter || view_is_of_waits(&report->view)) &&
				    isalpha((unsigned char)*name)
			    ? name
			    : "Hits";
	     *name; name++)
		if (isalnum((unsigned char)*name))
			fputc(*name, out);
	fputc('\n', out);
}

bool callgrind_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	const struct thread *thread = report->options->filter.only_thread;
	struct writer writer = { .out = out, .profile = report->profile };
	struct tree tree;

	tree_build(&tree, &report->view, (struct labelling){ .granularity = BY_LINE });
	collect_costs(&writer, &tree);
	find_shared(&writer);
	SORT(writer.costs, by_source_line);
	if (thread)
		fprintf(out, "pid: %" PRIu64 "\nthread: %" PRIu64 "\n", thread->pid, thread->tid);
	print_event(out, report);
	fprintf(out, "summary: %" PRId64 "\n", report->view.total);
	print_costs(&writer);
	RELEASE(writer.costs);
	map_deinit(&writer.ids);
	map_deinit(&writer.homes);
	map_deinit(&writer.shared);
	map_deinit(&writer.on_path);
	map_deinit(&writer.cost_index);
	tree_deinit(&tree);
	return true;
}
