#include "resolve/ingest.h"

#include <string.h>

#include "base/text.h"
#include "profile/addresses.h"
#include "profile/heap_memory.h"
#include "profile/kernel_code.h"
#include "profile/processes.h"
#include "resolve/kernel_leaves.h"
#include "resolve/rivals.h"
#include "resolve/traces.h"
#include "shared/outside_records.h"
#include "unwind/dense_memory.h"
#include "unwind/sparse_memory.h"
#include "unwind/unwind.h"

#define LOCATION_UNSET UINT32_MAX

typedef VECTOR(uint32_t) index_list;

/* What is kept from one snapshot to the next that has the same context number. */
struct snapshot_context {
	struct sparse_memory memory;
	struct previous_stack previous;
	index_list stacks; /* The model's stack at each frame of `previous`, outermost first. */
	bool was_copy;
};

struct ingest {
	struct profile *profile;
	struct binder *binder;
	struct health *health;
	struct progress *progress;
	struct ingest_options options;
	struct unwinder *unwinder;
	struct rivals rivals;
	VECTOR(struct snapshot_context) contexts;
	index_list locations;    /* By a frame's address id. */
	frame_list given_frames; /* Of the last stack that needed no unwinder. */
	struct kernel_leaves kernel_leaves;
	struct depths depths;
};

/* The argument of take_sample(), for the length of one input. */
struct sample_sink {
	struct ingest *ingest;
	bool is_base;
	bool is_addresses; /* They are to be named, and are no samples. */
};

/* The argument of region_at(). */
struct process {
	struct binder *binder;
	const struct space *mappings;
	struct rivals *rivals;
};

struct ingest *ingest_open(struct binder *binder, struct health *health, struct progress *progress,
			   struct ingest_options options)
{
	struct ingest *ingest = allocate(1, sizeof(*ingest));

	*ingest = (struct ingest){ .profile = binder->profile,
				   .binder = binder,
				   .health = health,
				   .progress = progress,
				   .options = options,
				   .unwinder = unwinder_open() };
	return ingest;
}

void ingest_close(struct ingest *ingest)
{
	if (!ingest)
		return;
	EACH (context, ingest->contexts) {
		sparse_memory_deinit(&context->memory);
		previous_stack_deinit(&context->previous);
		RELEASE(context->stacks);
	}
	RELEASE(ingest->contexts);
	RELEASE(ingest->locations);
	RELEASE(ingest->given_frames);
	kernel_leaves_deinit(&ingest->kernel_leaves);
	depths_deinit(&ingest->depths);
	rivals_deinit(&ingest->rivals);
	unwinder_close(ingest->unwinder);
	free(ingest);
}

static const struct region *region_at(const void *arg, uint64_t pc)
{
	const struct process *process = arg;
	uint32_t mapping = space_find(process->mappings, pc);

	return mapping == NO_MAPPING ? NULL : &binder_bind(process->binder, mapping)->region;
}

static enum rivalry has_rival(const void *arg, const struct module *owner, const char *name)
{
	const struct process *process = arg;

	return rivals_export(process->rivals, process->binder, process->mappings, owner, name);
}

static struct address_space address_space_of(const struct process *process)
{
	struct address_space space;

	address_space_init(&space, process->mappings->id, process->mappings->changes, region_at,
			   has_rival, process);
	return space;
}

static uint32_t add_location(struct profile *profile, const struct unwound_frame *frame)
{
	const struct region *region = frame->region;

	return profile_location(
		profile, (struct location){ .mapping = region ? region->id : NO_MAPPING,
					    .is_return = frame->is_return,
					    .thumb = frame->thumb,
					    .is_restored = frame->is_restored,
					    .pc = frame->pc,
					    .vaddr = frame->pc - (region ? region->bias : 0) });
}

static uint32_t location_of(struct ingest *ingest, const struct unwound_frame *frame)
{
	if (frame->address_id == NO_ADDRESS_ID)
		return add_location(ingest->profile, frame);
	while (ingest->locations.count <= frame->address_id)
		*PUSH(ingest->locations) = LOCATION_UNSET;

	uint32_t *location = &ingest->locations.at[frame->address_id];

	if (*location == LOCATION_UNSET)
		*location = add_location(ingest->profile, frame);
	return *location;
}

/* Returns the stack that goes on from `stack` through `frames`, which may be null. */
static uint32_t add_tail_frames(struct profile *profile, uint32_t stack,
				const struct tail_frames *frames)
{
	for (size_t i = frames ? frames->count : 0; i--;)
		stack = profile_stack(profile, stack, add_location(profile, &frames->at[i]));
	return stack;
}

/* Adds the stack to the model, and returns its index. `known`, which may be null, holds the model's
 * stack at each of the previous stack's frames, and is brought up to date. */
static uint32_t store_stack(struct ingest *ingest, const struct unwound_stack *unwound,
			    index_list *known)
{
	struct profile *profile = ingest->profile;
	uint32_t stack = NO_STACK;

	if (known)
		known->count = unwound->reused;
	if (known && known->count)
		stack = known->at[known->count - 1];
	else if (unwound->ending != ENDING_WHOLE)
		stack = profile_stack(profile, stack, profile_marker(profile, PC_INCOMPLETE));
	for (size_t i = unwound->count - unwound->reused; i--;) {
		stack = add_tail_frames(profile, stack, unwound->frames[i].tail_frames);
		stack = profile_stack(profile, stack, location_of(ingest, &unwound->frames[i]));
		if (known)
			*PUSH(*known) = stack;
	}
	return add_tail_frames(profile, stack, unwound->tail_frames);
}

/* Each take_ function finishes one kind of stack. It describes the result in `unwound`, adds it to
 * the model, and returns its index there. */

static uint32_t take_snapshot(struct ingest *ingest, const struct raw_sample *sample,
			      struct unwound_stack *unwound)
{
	const struct snapshot *snapshot = sample->snapshot;

	while (ingest->contexts.count <= snapshot->context)
		sparse_memory_init(&PUSH(ingest->contexts)->memory);

	struct snapshot_context *context = &ingest->contexts.at[snapshot->context];
	const struct arch *arch = arch_of(sample->recording->machine);
	const struct process process = { ingest->binder, sample->space, &ingest->rivals };
	const struct address_space space = address_space_of(&process);
	struct dense_memory copy = dense_memory_of(snapshot->sp, sample->stack_copy,
						   arch->word_size, sample->address_mask);
	struct thread_state thread;

	thread_state_init(&thread, arch, snapshot);
	thread.calls_allocator =
		ingest->profile->kind.is_allocations || snapshot->flags & SAMPLE_AT_ALLOCATOR;
	thread.may_be_in_kernel |= sample->kernel_depth != 0;
	thread.memory = sample->stack_copy.size ? &copy.memory : &context->memory.memory;
	sparse_memory_load(&context->memory, sample->words);
	/* A copy is compared with no other stack, so the next must not take frames from it. */
	if (context->was_copy)
		context->memory.memory.unchanged_above = UINT64_MAX;
	context->was_copy = sample->stack_copy.size;
	unwind_thread(ingest->unwinder, &space, arch, &thread, &context->previous, unwound);
	return store_stack(ingest, unwound, &context->stacks);
}

/* A gperftools file may not say what machine it is from. The first binary that fits it does. */
static unsigned settle_machine(struct profile *profile, const struct process *process,
			       const struct raw_sample *sample)
{
	struct recording *recording =
		&profile->recordings.at[sample->recording - profile->recordings.at];

	for (size_t i = 0; !recording->machine && i < sample->depth; i++) {
		const struct region *region = region_at(process, sample->pcs[i]);

		if (region && region->code)
			recording->machine = module_file(region->code->module)->machine;
	}
	return recording->machine;
}

/* gperftools' unwinders seldom get past these functions, and nothing of interest lies beyond. */
static bool starts_thread(const struct unwound_frame *frame)
{
	static const char *const names[] = { "main",   "__libc_start_main", "start_thread", "clone",
					     "clone3", "__clone3" };
	const struct region *region = frame->region;

	/* Symbols take long to load, and a leaf in a library is hardly ever one of these. */
	if (!region || !region->code || !(frame->is_return || region->has_entry))
		return false;

	const struct symbol *symbol =
		symbols_find(module_symbols(region->code->module),
			     lookup_address(frame->pc - region->bias, frame->is_return));

	for (size_t i = 0; symbol && i < COUNT_OF(names); i++)
		if (starts_with(symbol->name, names[i]) &&
		    strchr("@", symbol->name[strlen(names[i])]))
			return true;
	return false;
}

static uint32_t take_pcs(struct ingest *ingest, const struct raw_sample *sample,
			 struct unwound_stack *unwound)
{
	const struct process process = { ingest->binder, sample->space, &ingest->rivals };
	const struct address_space space = address_space_of(&process);
	const struct recorded_stack recorded = {
		.pcs = sample->pcs,
		.depth = sample->depth,
		.starts_interrupted = !ingest->profile->kind.is_allocations,
		.by_frame_pointer = sample->by_frame_pointer,
		.link = sample->link,
	};

	unwind_recorded(ingest->unwinder, &space,
			arch_of(settle_machine(ingest->profile, &process, sample)), recorded,
			unwound);
	for (size_t i = 0; i < unwound->count; i++) {
		if (starts_thread(&unwound->frames[i])) {
			unwound->ending = ENDING_WHOLE;
			break;
		}
	}
	return store_stack(ingest, unwound, NULL);
}

/* The stack is finished already, but a location that has no name yet still needs its module. */
static uint32_t take_locations(struct ingest *ingest, const struct raw_sample *sample,
			       struct unwound_stack *unwound)
{
	struct profile *profile = ingest->profile;
	enum ending ending = ENDING_WHOLE;
	uint32_t stack = NO_STACK;

	ingest->given_frames.count = 0;
	for (size_t i = 0; i < sample->depth; i++) {
		struct location *location = &profile->locations.at[sample->locations[i]];
		struct unwound_frame *frame = PUSH(ingest->given_frames);

		frame->address_id = NO_ADDRESS_ID;
		if (location->pc == PC_INCOMPLETE)
			ending = ENDING_RECORDED;
		if (location->is_given || location->mapping == NO_MAPPING)
			continue;
		frame->region = &binder_bind(ingest->binder, location->mapping)->region;
		location->vaddr = location->pc - frame->region->bias;
	}
	*unwound = (struct unwound_stack){ .frames = ingest->given_frames.at,
					   .count = sample->depth,
					   .ending = ending };
	/* A stack that begins in the kernel has no user frames. */
	if (location_is_in_kernel(profile,
				  &profile->locations.at[sample->locations[sample->depth - 1]]))
		*unwound = (struct unwound_stack){ .ending = ENDING_WHOLE };
	for (size_t i = sample->depth; i--;)
		stack = profile_stack(profile, stack, sample->locations[i]);
	return stack;
}

/* One marker frame stands in for a stack that cannot be had. */
static uint32_t take_marker(struct ingest *ingest, uint64_t pc, struct unwound_stack *unwound)
{
	ingest->given_frames.count = 0;
	*PUSH(ingest->given_frames) =
		(struct unwound_frame){ .pc = pc, .address_id = NO_ADDRESS_ID };
	*unwound = (struct unwound_stack){ .frames = ingest->given_frames.at,
					   .count = 1,
					   .ending = ENDING_RECORDED };
	return store_stack(ingest, unwound, NULL);
}

/* A kernel thread has no user stack, nor has a process late in its exit. */
static uint32_t take_no_user_stack(struct ingest *ingest, const struct raw_sample *sample,
				   struct unwound_stack *unwound)
{
	*unwound = (struct unwound_stack){ .ending = sample->lacks_callers ? ENDING_RECORDED
									   : ENDING_WHOLE };
	return store_stack(ingest, unwound, NULL);
}

static uint32_t take_stack(struct ingest *ingest, const struct raw_sample *sample,
			   struct unwound_stack *unwound)
{
	if (sample->snapshot && sample->snapshot->flags & SAMPLE_UNPLACED)
		return take_marker(ingest, PC_UNKNOWN, unwound);
	if (sample->snapshot)
		return take_snapshot(ingest, sample, unwound);
	if (!sample->depth && sample->kernel_depth)
		return take_no_user_stack(ingest, sample, unwound);
	if (!sample->depth)
		return take_marker(ingest, PC_NO_STACK, unwound);
	if (sample->locations)
		return take_locations(ingest, sample, unwound);
	return take_pcs(ingest, sample, unwound);
}

static uint64_t weight_of(const struct ingest *ingest, const struct sample *sample)
{
	const struct profile *profile = ingest->profile;
	size_t type = profile->kind.is_time ? TIME_MICROSECONDS
					    : profile_type(profile, ingest->options.value_name);
	int64_t value = sample->values[type < MAX_VALUES ? type : profile->kind.default_type];

	return (uint64_t)ABS(value);
}

/* Perf events tell whether a sample is in the kernel. For any other, only the code at its pc can.
 */
static bool may_be_in_call(const struct profile *profile, const struct raw_sample *sample)
{
	const struct capture *capture = capture_of_recording(profile, sample->recording);

	return profile->kind.is_time && !sample->kernel_depth &&
	       (!capture || capture->method == OUTSIDE_PTRACE);
}

/* Only a thread's present stack counts. That of an allocation or a free is only a trace. */
static void take_backtrace(struct ingest *ingest, struct traced_sample traced, struct sample sample)
{
	struct profile *profile = ingest->profile;
	const struct raw_sample *raw = traced.raw;
	const enum trace_role role = traces_role_of(profile, raw);
	uint32_t call;

	if (role == TRACE_THREAD && !sample.values[0])
		return;

	struct trace *trace = traces_add(ingest->binder, traced, role);

	health_count(ingest->health, ingest->binder, raw, traced.unwound, 1, raw->kernel_depth);
	if (role != TRACE_THREAD)
		return;
	if (traces_may_be_in_call(profile, raw) &&
	    kernel_leaves_find(&ingest->kernel_leaves, profile, raw, traced.unwound->frames, &call))
		trace->system_call = call + 1;
	if (traced.unwound->link.region)
		trace->link = location_of(ingest, &traced.unwound->link) + 1;
	trace->sample = (uint32_t)profile->samples.count;
	profile_add_sample(profile, sample);
}

static void take_sample(void *arg, const struct raw_sample *raw)
{
	const struct sample_sink *sink = arg;
	struct ingest *ingest = sink->ingest;
	struct profile *profile = ingest->profile;
	struct sample sample = { .thread = raw->thread,
				 .recording = (uint32_t)(raw->recording - profile->recordings.at),
				 .labels = raw->labels,
				 .time_us = raw->time_us };
	struct unwound_stack unwound;

	if (ingest->options.to_us &&
	    (raw->time_us < ingest->options.from_us || raw->time_us >= ingest->options.to_us))
		return;
	memcpy(sample.values, raw->values, sizeof(sample.values));
	if (raw->periods)
		sample.values[TIME_MICROSECONDS] =
			(int64_t)(raw->periods * raw->recording->period_us);
	/* The binder and the model need to know this before the reader has finished. */
	profile->recordings.at[sample.recording].is_base = sink->is_base;
	sample.stack = take_stack(ingest, raw, &unwound);

	struct traced_sample traced = { raw, &unwound, sample.stack, sample.stack };

	/* The stack addresses of a heap dump are made up. */
	if (ingest->options.keeps_deepest && raw->recording->has_times && !sink->is_base)
		traces_keep_deepest(&ingest->depths, ingest->binder, traced);
	if (raw->kernel_depth)
		sample.stack = kernel_code_extend(raw->kernel, raw->recording, sample.stack,
						  raw->kernel_pcs, raw->kernel_depth);
	if (profile->kind.is_backtrace) {
		traced.stack = sample.stack;
		take_backtrace(ingest, traced, sample);
		return;
	}
	/* A converted profile has the marker already. */
	if (profile->kind.is_allocations && !raw->locations &&
	    labels_are_of_mmap(profile, raw->labels))
		sample.stack = heap_root_at_mmap(profile, sample.stack);

	uint32_t leaf;
	const bool in_call =
		!sink->is_addresses && unwound.count && may_be_in_call(profile, raw) &&
		kernel_leaves_find(&ingest->kernel_leaves, profile, raw, unwound.frames, &leaf);

	if (in_call)
		sample.stack = profile_stack(profile, sample.stack, leaf);
	health_count(ingest->health, ingest->binder, raw, &unwound, weight_of(ingest, &sample),
		     in_call || raw->kernel_depth);
	profile_add_sample(profile, sample);
	progress_count(ingest->progress, ingest->health->samples);
}

static struct reading reading_into(struct sample_sink *sink, const struct file_contents *file)
{
	const struct binder *binder = sink->ingest->binder;

	return (struct reading){ .profile = binder->profile,
				 .notices = binder->notices,
				 .take = take_sample,
				 .arg = sink,
				 .program = binder->search->program,
				 .event = sink->ingest->options.event,
				 .kallsyms = sink->ingest->options.kallsyms,
				 .file = file };
}

bool ingest_profile(struct ingest *ingest, struct ingest_input input, struct error *err)
{
	struct sample_sink sink = { .ingest = ingest, .is_base = input.is_base };
	struct reading reading = reading_into(&sink, input.file);
	size_t first = ingest->profile->recordings.count;
	size_t first_capture = ingest->profile->captures.count;

	reading.kallsyms = reading.kallsyms ? reading.kallsyms : input.kallsyms;
	if (input.fixed_program)
		reading.fixed_program = *input.fixed_program;

	bool read = profile_read(&reading, input.path, input.contents, err);

	/* take_sample() has not seen the recordings that have no samples. */
	for (size_t i = first; i < ingest->profile->recordings.count; i++) {
		ingest->profile->recordings.at[i].is_base = input.is_base;
		if (ingest->profile->kind.is_backtrace)
			ingest->profile->recordings.at[i].stop.modified = input.modified;
	}
	for (size_t i = first_capture; i < ingest->profile->captures.count; i++)
		ingest->profile->captures.at[i].is_base = input.is_base;
	return read;
}

void ingest_addresses(struct ingest *ingest, struct bytes text, struct mapping program)
{
	struct sample_sink sink = { .ingest = ingest, .is_addresses = true };
	const struct reading reading = reading_into(&sink, NULL);

	addresses_read(&reading, text, program);
}
