#include "resolve/traces.h"

#include <string.h>

/* No signal frame is larger, so a longer step leads from one stack to another. */
#define LONGEST_CROSSING (64 << 10)
/* A thread that runs coroutines has a stack for each, and only one of them is its own. */
#define MAX_ROOTS 8

/* Turns the addresses of the unwinder, which are those of the first process that mapped their
 * code, into those of one process. */
struct translator {
	const struct binder *binder;
	const struct space *space;
	const struct region *last;
	uint64_t shift;
};

enum trace_role traces_role_of(const struct profile *profile, const struct raw_sample *sample)
{
	const char *role = profile_label_text(profile, sample->labels, LABEL_ROLE);

	if (role && strcmp(role, LABEL_ROLE_ALLOCATION) == 0)
		return TRACE_ALLOCATION;
	return role && strcmp(role, LABEL_ROLE_FREE) == 0 ? TRACE_FREE : TRACE_THREAD;
}

bool traces_may_be_in_call(const struct profile *profile, const struct raw_sample *sample)
{
	const struct stop_record *stop = &sample->recording->stop.record;

	return sample->snapshot && (stop->tid != profile->threads.at[sample->thread].tid ||
				    stop->flags & STOP_HAS_SENDER);
}

static uint64_t own_pc(struct translator *translator, const struct unwound_frame *frame)
{
	const struct binder *binder = translator->binder;

	if (!frame->region)
		return frame->pc;
	if (frame->region == translator->last)
		return frame->pc + translator->shift;
	translator->last = frame->region;
	translator->shift = 0;
	EACH (placed, translator->space->list) {
		const struct region *region =
			binder_module_of(binder, placed->mapping)
				? &binder->mappings.at[placed->mapping]->region
				: NULL;

		if (region && region->first == frame->region->first) {
			translator->shift = region->bias - frame->region->bias;
			break;
		}
	}
	return frame->pc + translator->shift;
}

/* The index of the innermost frame that is on the same stack as the outermost. */
static size_t first_on_stack(const struct unwound_stack *stack)
{
	for (size_t i = stack->count - 1; i; i--) {
		const struct unwound_frame *caller = &stack->frames[i], *callee = caller - 1;

		if (caller->sp && (caller->sp < callee->sp ||
				   (caller->sp - callee->sp > LONGEST_CROSSING &&
				    (!caller->is_return || callee->method == METHOD_GO) &&
				    (!callee->is_return || callee->method == METHOD_GO))))
			return i;
	}
	return 0;
}

static void add_restored(struct trace *trace, struct translator *translator,
			 const struct tail_frames *frames)
{
	for (size_t i = 0; frames && i < frames->count; i++)
		PUSH(trace->frames)->pc = own_pc(translator, &frames->at[i]);
}

static void add_frames(struct trace *trace, const struct binder *binder,
		       struct traced_sample sample)
{
	const struct unwound_stack *stack = sample.unwound;
	struct translator translator = { .binder = binder, .space = sample.raw->space };
	const size_t first = first_on_stack(stack);

	add_restored(trace, &translator, stack->tail_frames);
	for (size_t i = 0; i < stack->count; i++) {
		const struct unwound_frame *frame = &stack->frames[i];

		if (i == first)
			trace->first_on_stack = i ? trace->frames.count : 0;
		if (stack->omitted && i == stack->omitted_at)
			trace->omitted_at = trace->frames.count;
		*PUSH(trace->frames) = (struct trace_frame){ own_pc(&translator, frame), frame->sp,
							     frame->is_signal_frame };
		add_restored(trace, &translator, frame->tail_frames);
	}
	trace->omitted = stack->omitted;
	if (sample.raw->snapshot)
		trace->sp = first ? stack->frames[first].sp : sample.raw->snapshot->sp;
}

static enum trace_end end_of(struct traced_sample sample)
{
	if (!sample.raw->snapshot)
		return TRACE_NO_SNAPSHOT;
	switch (sample.unwound->ending) {
	case ENDING_WHOLE:
		return TRACE_WHOLE;
	case ENDING_NO_RULE:
		return TRACE_NO_RULE;
	case ENDING_NOT_SAVED:
	case ENDING_DOUBT:
		return TRACE_NO_CALLER;
	default:
		return TRACE_NO_CODE;
	}
}

static void fill(struct trace *trace, const struct binder *binder, struct traced_sample sample,
		 enum trace_role role)
{
	const struct profile *profile = binder->profile;
	const struct raw_sample *raw = sample.raw;

	trace->frames.count = 0;
	*trace = (struct trace){ .role = role,
				 .end = end_of(sample),
				 .is_refuted = sample.unwound->ending == ENDING_DOUBT,
				 .recording = (uint32_t)(raw->recording - profile->recordings.at),
				 .thread = raw->thread,
				 .stack = sample.stack,
				 .labels = raw->labels,
				 .flags = raw->snapshot ? raw->snapshot->flags : 0,
				 .time_us = raw->time_us,
				 .frames = trace->frames };
	for (uint32_t at = sample.stack; at != sample.user_stack;
	     at = profile->stacks.at[at].caller)
		trace->kernel_depth++;
	if (sample.unwound->count)
		add_frames(trace, binder, sample);
}

struct trace *traces_add(const struct binder *binder, struct traced_sample sample,
			 enum trace_role role)
{
	struct trace *trace = PUSH(binder->profile->traces);

	fill(trace, binder, sample, role);
	return trace;
}

/* Returns null if the thread has too many stacks. All incomplete ones have the root 0. */
static struct trace *deepest_so_far(struct depths *depths, struct profile *profile, uint64_t thread,
				    uint64_t root)
{
	const union map_value *known = map_find(&depths->traces, thread, root);

	if (known)
		return &profile->traces.at[known->number];
	if (root && map_slot(&depths->roots, thread, 0)->number++ >= MAX_ROOTS)
		return NULL;
	map_slot(&depths->traces, thread, root)->number = profile->traces.count;
	return PUSH(profile->traces);
}

void traces_keep_deepest(struct depths *depths, const struct binder *binder,
			 struct traced_sample sample)
{
	struct profile *profile = binder->profile;
	const struct snapshot *snapshot = sample.raw->snapshot;
	const struct unwound_stack *stack = sample.unwound;

	if (!snapshot || !snapshot->sp || snapshot->flags & (SAMPLE_OTHER_STACK | SAMPLE_UNPLACED))
		return;

	const uint64_t thread = (uint64_t)(sample.raw->recording - profile->recordings.at) << 32 |
				(uint32_t)profile->threads.at[sample.raw->thread].tid;
	struct trace *trace = deepest_so_far(
		depths, profile, thread,
		stack->ending == ENDING_WHOLE ? stack->frames[stack->count - 1].sp : 0);

	if (trace && (!trace->sp || (snapshot->sp < trace->sp &&
				     stack->frames[first_on_stack(stack)].sp < trace->sp)))
		fill(trace, binder, sample, TRACE_DEEPEST);
}

void depths_deinit(struct depths *depths)
{
	map_deinit(&depths->traces);
	map_deinit(&depths->roots);
}
