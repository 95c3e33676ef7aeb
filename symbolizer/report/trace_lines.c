#include "report/trace_lines.h"

#include "profile/allocators.h"
#include "profile/naming.h"

#define LONGEST_CYCLE 256
/* A shorter run is easier to read in full. */
#define LEAST_REPEATS 3
#define LEAST_FOLDED 6
/* Interpreters and parsers recurse in no regular order, and their stacks are worth reading. */
#define LEAST_IRREGULAR 200
#define IRREGULAR_MARGIN 10

/* One location of the trace. */
struct spot {
	uint32_t location;
	struct trace_frame own;
	uint64_t bytes;
	bool is_on_other_stack, is_first_of_its_kind;
};

struct layout {
	const struct report *report;
	const struct profile *profile;
	VECTOR(struct spot) spots;
	size_t omitted, omitted_at; /* The first is 0 once a line accounts for them. */
	bool is_in_allocator;       /* No frame so far has been the program's own. */
	size_t number;
	trace_lines lines;
};

static void measure(struct layout *layout)
{
	const struct spot *caller = NULL;

	for (size_t i = layout->spots.count; i--;) {
		struct spot *spot = &layout->spots.at[i];

		if (!spot->own.sp)
			continue;
		if (caller && caller->own.sp > spot->own.sp &&
		    caller->is_on_other_stack == spot->is_on_other_stack)
			spot->bytes = caller->own.sp - spot->own.sp;
		caller = spot;
	}
}

static void list_spots(struct layout *layout, const struct trace *trace)
{
	const struct profile *profile = layout->profile;
	uint32_t stack = trace->stack;
	struct map seen = { 0 };

	for (size_t i = 0; i < trace->kernel_depth + trace->frames.count; i++) {
		const uint32_t location = profile->stacks.at[stack].location;
		struct spot spot = { .location = location,
				     .own.pc = profile->locations.at[location].pc,
				     .is_first_of_its_kind = map_add(&seen, location, 0) };

		if (i >= trace->kernel_depth) {
			spot.own = trace->frames.at[i - trace->kernel_depth];
			spot.is_on_other_stack = i - trace->kernel_depth < trace->first_on_stack;
		}
		if (spot.own.pc != PC_NO_STACK)
			*PUSH(layout->spots) = spot;
		stack = profile->stacks.at[stack].caller;
	}
	map_deinit(&seen);
	measure(layout);
}

static bool is_hidden(struct layout *layout, uint32_t index)
{
	const struct profile *profile = layout->profile;
	const struct frame *frame = &profile->frames.at[index];
	const uint32_t mapping = profile->locations.at[frame->location].mapping;
	const char *name = profile->functions.at[frame->function].name;

	layout->is_in_allocator =
		layout->is_in_allocator &&
		(is_deallocator(name) ||
		 is_allocator(name,
			      mapping == NO_MAPPING ? NULL : profile->mappings.at[mapping].path));
	return layout->is_in_allocator || layout->report->view.hidden[index];
}

static void add_spot(struct layout *layout, const struct spot *spot)
{
	const struct location *location = &layout->profile->locations.at[spot->location];

	for (uint32_t i = 0; i < location->frame_count; i++)
		if (!is_hidden(layout, location->first_frame + i))
			*PUSH(layout->lines) = (struct trace_line){
				.frame = &layout->profile->frames.at[location->first_frame + i],
				.number = layout->number++,
				.pc = spot->own.pc,
				.bytes = i + 1 == location->frame_count ? spot->bytes : 0,
				.is_signal_frame = spot->own.is_signal_frame,
				.is_on_other_stack = spot->is_on_other_stack
			};
}

/* The line that would stand for the spots from `first` up to `end`. */
static struct trace_line run_of(struct layout *layout, size_t first, size_t end)
{
	struct trace_line run = { .number = layout->number };

	for (size_t i = first; i < end; i++) {
		const struct location *location =
			&layout->profile->locations.at[layout->spots.at[i].location];

		run.bytes += layout->spots.at[i].bytes;
		for (uint32_t frame = 0; frame < location->frame_count; frame++)
			run.count += !is_hidden(layout, location->first_frame + frame);
	}
	return run;
}

static void add_run(struct layout *layout, struct trace_line run)
{
	if (run.count)
		*PUSH(layout->lines) = run;
	layout->number += run.count;
}

/* Returns how many spots after the first `*period` from `first` repeat those in whole cycles. */
static size_t find_cycle(const struct layout *layout, size_t first, size_t *period)
{
	const struct spot *at = layout->spots.at + first;
	const size_t left = layout->spots.count - first;
	size_t best = 0;

	for (size_t length = 1; length <= MIN(left / (LEAST_REPEATS + 1), LONGEST_CYCLE);
	     length++) {
		size_t same = 0;

		/* A multiple of the best cycle covers no more than that does. */
		if (best && length % *period == 0 && length <= best / 2)
			continue;
		while (length + same < left && at[same].location == at[length + same].location)
			same++;
		same -= same % length;
		if (same >= MAX(LEAST_REPEATS * length, LEAST_FOLDED) && same > best) {
			best = same;
			*period = length;
		}
	}
	return best;
}

/* Shows one cycle, and a line for its repeats. Returns the index after them. */
static size_t add_cycle(struct layout *layout, size_t first, size_t period, size_t repeated)
{
	const size_t end = first + period + repeated, before = layout->number;
	size_t on_stack = 0;

	for (size_t i = first; i < first + period; i++) {
		add_spot(layout, &layout->spots.at[i]);
		on_stack +=
			!layout->profile->locations.at[layout->spots.at[i].location].is_restored;
	}

	struct trace_line run = run_of(layout, first + period, end);

	run.cycle = layout->number - before;
	if (layout->omitted_at >= first + period && layout->omitted_at <= end && on_stack &&
	    layout->omitted % on_stack == 0) {
		run.count += layout->omitted / on_stack * run.cycle;
		layout->omitted = 0;
	}
	add_run(layout, run);
	return end;
}

/* How many spots from `first` on can go, as they and their neighbours have all been shown. */
static size_t find_irregular(const struct layout *layout, size_t first)
{
	size_t end = first;

	if (first < IRREGULAR_MARGIN)
		return 0;
	for (size_t i = first - IRREGULAR_MARGIN; i < first; i++)
		if (layout->spots.at[i].is_first_of_its_kind)
			return 0;
	while (end < layout->spots.count && !layout->spots.at[end].is_first_of_its_kind)
		end++;
	return end - first >= LEAST_IRREGULAR ? end - first - IRREGULAR_MARGIN : 0;
}

/* Adds the lines for the spot at `first`, or for a recursion there. Returns the next index. */
static size_t add_next(struct layout *layout, size_t first)
{
	const bool folds = !layout->report->options->stacks;
	size_t period = 1;
	const size_t repeated = folds ? find_cycle(layout, first, &period) : 0;
	const size_t irregular = folds ? find_irregular(layout, first) : 0;

	if (repeated && period + repeated >= irregular)
		return add_cycle(layout, first, period, repeated);
	if (!irregular) {
		add_spot(layout, &layout->spots.at[first]);
		return first + 1;
	}

	struct trace_line run = run_of(layout, first, first + irregular);

	if (layout->omitted_at <= first + irregular) {
		run.count += layout->omitted;
		layout->omitted = 0;
	}
	add_run(layout, run);
	return first + irregular;
}

trace_lines trace_lines_of(const struct report *report, const struct trace *trace)
{
	struct layout layout = { .report = report,
				 .profile = report->profile,
				 .omitted = trace->omitted,
				 .omitted_at = trace->kernel_depth + trace->omitted_at,
				 .is_in_allocator = trace->flags & SAMPLE_AT_ALLOCATOR };

	list_spots(&layout, trace);
	for (size_t next = 0; next < layout.spots.count;) {
		next = add_next(&layout, next);
		if (layout.omitted && layout.omitted_at <= next) {
			add_run(&layout, (struct trace_line){ .number = layout.number,
							      .count = layout.omitted });
			layout.omitted = 0;
		}
	}
	RELEASE(layout.spots);
	return layout.lines;
}

const char *trace_line_describe_run(const struct trace_line *line, struct pool *pool)
{
	if (!line->cycle)
		return pool_format(pool, "%zu more frames of the recursion above", line->count);
	if (line->cycle == 1)
		return pool_format(pool, "frame #%zu repeats %zu more times", line->number - 1,
				   line->count);
	return pool_format(pool, "frames #%zu to #%zu repeat %zu more times (%zu frames)",
			   line->number - line->cycle, line->number - 1, line->count / line->cycle,
			   line->count);
}
