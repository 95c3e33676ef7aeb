/* --raw: names by address, and then the profile. Perl pprof reads it too. */
#include "profile/raw.h"
#include "module/demangle.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/stacks.h"

/* gperftools' readers take the addresses below this for markers. */
#define FIRST_SPARE_ADDRESS 2

struct writer {
	FILE *out;
	const struct view *view;
	uint64_t *addresses; /* By location. */
	uint64_t spare;
	struct map taken;
};

static void print_pprof_name(FILE *out, const char *name)
{
	text_print(out, name, strstr(name, "--") ? "-" : "");
}

static void print_frame(const struct writer *writer, const struct frame *frame)
{
	const struct function *function = &writer->view->profile->functions.at[frame->function];
	const char *build = writer->view->profile->locations.at[frame->location].build;
	const bool is_mangled = demangle_applies(function->system_name) &&
				strcmp(function->system_name, function->name) != 0;

	fprintf(writer->out, RAW_TAG "%s\t", function->inlined ? "inlined" : "called");
	text_print(writer->out, function_full_name(function), "\\");
	fputc('\t', writer->out);
	text_print(writer->out, frame->file ? frame->file : "", "\\");
	fprintf(writer->out, "\t%u\t%u", frame->line,
		function->file == frame->file ? function->line : 0);
	if (build || is_mangled) {
		fputc('\t', writer->out);
		text_print(writer->out, build ? build : "", "\\");
	}
	/* Beside other functions, the name may need parameters that it has no need of here. */
	if (is_mangled) {
		fputc('\t', writer->out);
		text_print(writer->out, function->system_name, "\\");
	}
	fputc('\n', writer->out);
}

/*
 * This format looks up names by address alone. A location whose address is already in use therefore
 * gets a spare address.
 */
static void print_location(struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->view->profile;
	const struct location *location = &profile->locations.at[index];
	uint64_t address = location->pc - location->is_return;
	uint32_t end = location->first_frame + location->frame_count;
	const char *separator = " ";

	while (address < FIRST_SPARE_ADDRESS || address > INT64_MAX ||
	       map_get(&writer->taken, address, 0).number)
		address = writer->spare++;
	map_slot(&writer->taken, address, 0)->number = 1;
	writer->addresses[index] = address;
	fprintf(writer->out, "0x%0*" PRIx64, profile_address_digits(profile, location), address);
	for (uint32_t i = end; i-- > location->first_frame;) {
		if (writer->view->hidden[i])
			continue;
		fputs(separator, writer->out);
		print_pprof_name(
			writer->out,
			function_full_name(&profile->functions.at[profile->frames.at[i].function]));
		separator = "--";
	}
	fputc('\n', writer->out);
	for (uint32_t i = location->first_frame; i < end; i++)
		if (!writer->view->hidden[i])
			print_frame(writer, &profile->frames.at[i]);
}

static void list_addresses(const struct writer *writer, uint32_t step, address_list *list)
{
	list->count = 0;
	for (; step != NO_STEP; step = writer->view->steps.at[step].caller)
		if (view_ends_location(writer->view, step))
			*PUSH(*list) = writer->addresses[view_frame(writer->view, step)->location];
}

static void put_words(FILE *out, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < 8 * count; i++)
		fputc((uint8_t)(words[i / 8] >> i % 8 * 8), out);
}

static void print_cpu(const struct writer *writer, stack_list stacks)
{
	/* The format counts periods, so a microsecond of waiting is one. */
	const bool is_of_waits = view_is_of_waits(writer->view);
	const size_t type = is_of_waits ? writer->view->type : TIME_PERIODS;
	const uint64_t period_us = is_of_waits ? 1 : writer->view->profile->period_us;
	address_list list = { 0 };

	fputs("--- profile\n", writer->out);
	put_words(writer->out, (uint64_t[]){ 0, 3, 0, period_us, 0 }, 5);
	EACH (stack, stacks) {
		if (stack->values[type] <= 0)
			continue;
		list_addresses(writer, stack->step, &list);
		put_words(writer->out, (uint64_t[]){ (uint64_t)stack->values[type], list.count },
			  2);
		put_words(writer->out, list.at, list.count);
	}
	put_words(writer->out, (uint64_t[]){ 0, 1, 0 }, 3);
	RELEASE(list);
}

static void print_figures(FILE *out, const int64_t values[MAX_VALUES])
{
	fprintf(out, "%6" PRId64 ": %8" PRId64 " [%6" PRId64 ": %8" PRId64 "] @",
		values[HEAP_INUSE_OBJECTS], values[HEAP_INUSE_SPACE], values[HEAP_ALLOC_OBJECTS],
		values[HEAP_ALLOC_SPACE]);
}

static void print_heap(const struct writer *writer, stack_list stacks)
{
	int64_t totals[MAX_VALUES] = { 0 };
	address_list list = { 0 };

	EACH (stack, stacks) {
		for (size_t i = 0; i < MAX_VALUES; i++) {
			stack->values[i] = MAX(stack->values[i], 0);
			totals[i] += stack->values[i];
		}
	}
	fputs("heap profile: ", writer->out);
	print_figures(writer->out, totals);
	fputs(" heapprofile\n", writer->out);
	EACH (stack, stacks) {
		print_figures(writer->out, stack->values);
		list_addresses(writer, stack->step, &list);
		EACH (address, list)
			fprintf(writer->out, " 0x%08" PRIx64, *address);
		fputc('\n', writer->out);
	}
	RELEASE(list);
}

bool raw_write(FILE *out, const struct report *report, struct error *err)
{
	const struct view *view = &report->view;

	if (!report->profile->kind.is_time && !report->profile->kind.is_allocations)
		return fail(err, "--raw holds CPU and heap profiles only; use --proto");

	struct writer writer = { .out = out,
				 .view = view,
				 .addresses = allocate(report->profile->locations.count,
						       sizeof(uint64_t)),
				 .spare = FIRST_SPARE_ADDRESS };
	stack_list stacks = stacks_add_up(view);

	fputs(RAW_MAGIC "\nbinary=", out);
	text_print(out, report->title, "");
	fputc('\n', out);
	for (uint32_t step = 0; step < view->steps.count; step++)
		if (!writer.addresses[view_frame(view, step)->location])
			print_location(&writer, view_frame(view, step)->location);
	fputs("---\n", out);
	if (report->profile->kind.is_time)
		print_cpu(&writer, stacks);
	else
		print_heap(&writer, stacks);
	RELEASE(stacks);
	map_deinit(&writer.taken);
	free(writer.addresses);
	return true;
}
