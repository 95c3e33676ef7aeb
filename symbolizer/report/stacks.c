#include "report/stacks.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/formats.h"

static int by_size(const void *left, const void *right)
{
	const struct stack_sum *a = left, *b = right;

	if (a->leak != b->leak)
		return COMPARE(a->leak, b->leak);
	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->step, b->step);
}

static enum leak leak_of(const struct profile *profile, const struct sample *sample)
{
	const char *text = profile_label_text(profile, sample->labels, LABEL_LEAK);

	return !text                                    ? LEAK_NONE
	       : strcmp(text, LABEL_LEAK_INDIRECT) == 0 ? LEAK_INDIRECT
							: LEAK_DIRECT;
}

stack_list stacks_add_up(const struct view *view)
{
	stack_list stacks = { 0 };
	struct map index = { 0 };
	size_t kept = 0;

	EACH (entry, view->entries) {
		const enum leak leak = leak_of(view->profile, entry->sample);
		union map_value *slot = map_slot(&index, entry->step, leak);
		struct stack_sum *sum =
			slot->number && stacks.at ? &stacks.at[slot->number - 1] : PUSH(stacks);

		slot->number = (uint64_t)(sum - stacks.at) + 1;
		sum->step = entry->step;
		sum->leak = leak;
		sum->count += entry->count;
		for (size_t i = 0; i < MAX_VALUES; i++)
			sum->values[i] += view_value(view, entry, i);
	}
	map_deinit(&index);
	EACH (stack, stacks)
		if (stack->values[0] || stack->values[1] || stack->values[2] || stack->values[3])
			stacks.at[kept++] = *stack;
	stacks.count = kept;
	SORT(stacks, by_size);
	return stacks;
}

static void print_address(FILE *out, const struct view *view, uint32_t step)
{
	const struct location *location = view_location(view, step);

	fprintf(out, "%0*" PRIx64, profile_address_digits(view->profile, location),
		location->pc >= PC_FIRST_MARKER ? 0 : location->pc - location->is_return);
}

static void print_file_and_line(FILE *out, const struct frame *frame)
{
	text_print(out, frame->file ? frame->file : "??", "");
	fprintf(out, ":%u", frame->line);
}

static void print_cpu_stack(FILE *out, const struct view *view, const struct stack_sum *stack)
{
	const char *indent = "";

	fprintf(out, "%-8" PRId64 " ", stack->count);
	for (uint32_t step = stack->step; step != NO_STEP; step = view->steps.at[step].caller) {
		if (!view_ends_location(view, step))
			continue;
		fprintf(out, "%s(", indent);
		print_address(out, view, step);
		fputs(") ", out);
		print_file_and_line(out, view_frame(view, step));
		fputc(':', out);
		text_print(out, view_function(view, step)->name, "");
		fputc('\n', out);
		indent = "         ";
	}
	fputc('\n', out);
}

static void print_heap_stack(FILE *out, const struct view *view, const struct stack_sum *stack,
			     const char *heading)
{
	size_t objects = view->type < HEAP_INUSE_OBJECTS ? HEAP_ALLOC_OBJECTS : HEAP_INUSE_OBJECTS;

	fprintf(out, "%s of %" PRId64 " bytes in %" PRId64 " objects allocated from:\n", heading,
		stack->values[objects + 1], stack->values[objects]);
	for (uint32_t step = stack->step; step != NO_STEP; step = view->steps.at[step].caller) {
		fputs("\t@ ", out);
		print_address(out, view, step);
		fputc(' ', out);
		text_print(out, view_function(view, step)->name, "");
		fputs(view_function(view, step)->inlined ? " (inline) " : " ", out);
		print_file_and_line(out, view_frame(view, step));
		fputc('\n', out);
	}
}

void stacks_print(FILE *out, const struct report *report)
{
	stack_list stacks = stacks_add_up(&report->view);
	bool is_heap = report->profile->kind.is_allocations;

	fputs("Stacks:\n\n", out);
	EACH (stack, stacks) {
		if (stack->count && is_heap)
			print_heap_stack(out, &report->view, stack, "Leak");
		else if (stack->count)
			print_cpu_stack(out, &report->view, stack);
	}
	if (is_heap)
		fputc('\n', out);
	RELEASE(stacks);
}

static void print_sum(FILE *out, const char *what, const int64_t values[MAX_VALUES])
{
	fprintf(out, "%s: %" PRId64 " bytes in %" PRId64 " objects\n", what,
		values[HEAP_INUSE_SPACE], values[HEAP_INUSE_OBJECTS]);
}

bool leaks_write(FILE *out, const struct report *report, struct error *err)
{
	int64_t sums[LEAK_INDIRECT + 1][MAX_VALUES] = { 0 };

	EACH (recording, report->profile->recordings)
		if (!recording->heap.is_leak_check)
			return fail(err,
				    "%s: it is not from a leak check, so it does not say what is "
				    "unreachable. Run the program with HEAPCHECK=normal, or see "
				    "what is in use with --text --stacks",
				    recording->path);

	stack_list stacks = stacks_add_up(&report->view);

	EACH (stack, stacks) {
		bool indirect = stack->leak == LEAK_INDIRECT;

		if (!stack->values[HEAP_INUSE_OBJECTS] && !stack->values[HEAP_INUSE_SPACE])
			continue;
		print_heap_stack(out, &report->view, stack,
				 indirect ? "Indirect leak" : "Direct leak");
		fputc('\n', out);
		for (size_t i = 0; i < MAX_VALUES; i++)
			sums[indirect ? LEAK_INDIRECT : LEAK_DIRECT][i] += stack->values[i];
	}
	print_sum(out, "Direct", sums[LEAK_DIRECT]);
	print_sum(out, "Indirect", sums[LEAK_INDIRECT]);
	if (report->options->filter.suppressions)
		print_sum(out, "Suppressed", report->view.suppressed);
	RELEASE(stacks);
	return true;
}
