#include "resolve/stacker.h"

#include <string.h>

#include "base/text.h"
#include "profile/processes.h"
#include "resolve/rivals.h"
#include "unwind/dense_memory.h"
#include "unwind/sparse_memory.h"
#include "unwind/unwind.h"

#define LOCATION_UNSET UINT32_MAX

typedef VECTOR(uint32_t) index_list;

/* What is kept from one snapshot to the next that has the same context number. */
struct snapshot_context {
	struct previous_stack previous;
	index_list stacks;     /* The model's stack at each frame of `previous`, outermost first. */
	uint64_t words_number; /* Of the sample that `previous` is from. */
};

struct known_address {
	uint32_t location;
	/* It is mostly called as it was last time, which then gives its stack with no search. */
	uint32_t caller, stack;
	const struct tail_frames *tail_frames;
};

struct stacker {
	struct profile *profile;
	struct binder *binder;
	struct unwinder *unwinder;
	struct rivals rivals;
	VECTOR(struct snapshot_context) contexts;
	VECTOR(struct known_address) addresses; /* By a frame's address id. */
	struct map thread_starts;               /* What starts_thread() has said of each frame. */
	frame_list given_frames;                /* Of the last stack that needed no unwinder. */
};

/* The argument of region_at(). */
struct process {
	struct binder *binder;
	const struct space *mappings;
	struct rivals *rivals;
};

struct stacker *stacker_open(struct binder *binder)
{
	struct stacker *stacker = allocate(1, sizeof(*stacker));

	*stacker = (struct stacker){ .profile = binder->profile,
				     .binder = binder,
				     .unwinder = unwinder_open() };
	return stacker;
}

void stacker_close(struct stacker *stacker)
{
	EACH (context, stacker->contexts) {
		previous_stack_deinit(&context->previous);
		RELEASE(context->stacks);
	}
	RELEASE(stacker->contexts);
	RELEASE(stacker->addresses);
	RELEASE(stacker->given_frames);
	map_deinit(&stacker->thread_starts);
	rivals_deinit(&stacker->rivals);
	unwinder_close(stacker->unwinder);
	free(stacker);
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

/* The frame must have an address id. */
static inline struct known_address *known_address_of(struct stacker *stacker,
						     const struct unwound_frame *frame)
{
	while (stacker->addresses.count <= frame->address_id)
		*PUSH(stacker->addresses) =
			(struct known_address){ .location = LOCATION_UNSET, .stack = NO_STACK };
	return &stacker->addresses.at[frame->address_id];
}

uint32_t stacker_location(struct stacker *stacker, const struct unwound_frame *frame)
{
	if (frame->address_id == NO_ADDRESS_ID)
		return add_location(stacker->profile, frame);

	struct known_address *known = known_address_of(stacker, frame);

	if (known->location == LOCATION_UNSET)
		known->location = add_location(stacker->profile, frame);
	return known->location;
}

/* Returns the stack that goes on from `stack` through `frames`, which may be null. */
static uint32_t add_tail_frames(struct profile *profile, uint32_t stack,
				const struct tail_frames *frames)
{
	for (size_t i = frames ? frames->count : 0; i--;)
		stack = profile_stack(profile, stack, add_location(profile, &frames->at[i]));
	return stack;
}

/* Returns the stack that goes on from `caller` through `frame` and its restored callers. */
static uint32_t add_frame(struct stacker *stacker, uint32_t caller,
			  const struct unwound_frame *frame)
{
	struct known_address *known =
		frame->address_id == NO_ADDRESS_ID ? NULL : known_address_of(stacker, frame);

	if (known && known->stack != NO_STACK && known->caller == caller &&
	    known->tail_frames == frame->tail_frames)
		return known->stack;

	uint32_t stack = add_tail_frames(stacker->profile, caller, frame->tail_frames);

	stack = profile_stack(stacker->profile, stack, stacker_location(stacker, frame));
	if (known)
		*known = (struct known_address){ known->location, caller, stack,
						 frame->tail_frames };
	return stack;
}

/* Adds the stack to the model, and returns its index. `known`, which may be null, holds the model's
 * stack at each of the previous stack's frames, and is brought up to date. */
static uint32_t store_stack(struct stacker *stacker, const struct unwound_stack *unwound,
			    index_list *known)
{
	struct profile *profile = stacker->profile;
	uint32_t stack = NO_STACK;

	if (known)
		known->count = unwound->reused;
	if (known && known->count)
		stack = known->at[known->count - 1];
	else if (unwound->ending != ENDING_WHOLE)
		stack = profile_stack(profile, stack, profile_marker(profile, PC_INCOMPLETE));
	for (size_t i = unwound->count - unwound->reused; i--;) {
		stack = add_frame(stacker, stack, &unwound->frames[i]);
		if (known)
			*PUSH(*known) = stack;
	}
	return add_tail_frames(profile, stack, unwound->tail_frames);
}

static uint64_t unchanged_above(struct words_kinship kinship, uint64_t last_number)
{
	if (last_number && last_number == kinship.number)
		return 0;
	return last_number && last_number == kinship.earlier ? kinship.same_from - 1 : UINT64_MAX;
}

/* Each take_ function finishes one kind of stack. It describes the result in `unwound`, adds it to
 * the model, and returns its index there. */

static uint32_t take_snapshot(struct stacker *stacker, const struct raw_sample *sample,
			      struct unwound_stack *unwound)
{
	const struct snapshot *snapshot = sample->snapshot;

	while (stacker->contexts.count <= snapshot->context)
		(void)PUSH(stacker->contexts);

	struct snapshot_context *context = &stacker->contexts.at[snapshot->context];
	const struct arch *arch = arch_of(sample->recording->machine);
	const struct process process = { stacker->binder, sample->space, &stacker->rivals };
	const struct address_space space = address_space_of(&process);
	struct dense_memory copy = dense_memory_of(snapshot->sp, sample->stack_copy,
						   arch->word_size, sample->address_mask);
	struct sparse_memory words = sparse_memory_of(sample->words);
	struct thread_state thread;

	thread_state_init(&thread, arch, snapshot);
	thread.calls_allocator =
		stacker->profile->kind.is_allocations || snapshot->flags & SAMPLE_AT_ALLOCATOR;
	thread.is_blocked |= sample->wait && !sample->kernel_depth;
	thread.may_be_in_kernel |= sample->kernel_depth != 0;
	thread.memory = sample->stack_copy.size ? &copy.memory : &words.memory;
	words.memory.unchanged_above = unchanged_above(sample->kinship, context->words_number);
	context->words_number = sample->kinship.number;
	unwind_thread(stacker->unwinder, &space, arch, &thread, &context->previous, unwound);
	return store_stack(stacker, unwound, &context->stacks);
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

static bool is_at_thread_start(struct stacker *stacker, const struct unwound_frame *frame)
{
	bool is_new;
	union map_value *known = map_insert(&stacker->thread_starts, (uintptr_t)frame->region,
					    frame->pc << 1 | frame->is_return, &is_new);

	if (is_new)
		known->number = starts_thread(frame);
	return known->number;
}

static uint32_t take_pcs(struct stacker *stacker, const struct raw_sample *sample,
			 struct unwound_stack *unwound)
{
	const struct process process = { stacker->binder, sample->space, &stacker->rivals };
	const struct address_space space = address_space_of(&process);
	const struct recorded_stack recorded = {
		.pcs = sample->pcs,
		.depth = sample->depth,
		.starts_interrupted = !stacker->profile->kind.is_allocations,
		.by_frame_pointer = sample->by_frame_pointer,
		.link = sample->link,
	};

	unwind_recorded(stacker->unwinder, &space,
			arch_of(settle_machine(stacker->profile, &process, sample)), recorded,
			unwound);
	for (size_t i = unwound->count; i-- && unwound->ending != ENDING_WHOLE;)
		if (is_at_thread_start(stacker, &unwound->frames[i]))
			unwound->ending = ENDING_WHOLE;
	return store_stack(stacker, unwound, NULL);
}

/* The stack is finished already, but a location that has no name yet still needs its module. */
static uint32_t take_locations(struct stacker *stacker, const struct raw_sample *sample,
			       struct unwound_stack *unwound)
{
	struct profile *profile = stacker->profile;
	enum ending ending = ENDING_WHOLE;
	uint32_t stack = NO_STACK;

	stacker->given_frames.count = 0;
	for (size_t i = 0; i < sample->depth; i++) {
		struct location *location = &profile->locations.at[sample->locations[i]];
		struct unwound_frame *frame = PUSH(stacker->given_frames);

		frame->address_id = NO_ADDRESS_ID;
		if (location->pc == PC_INCOMPLETE)
			ending = ENDING_RECORDED;
		if (location->is_given || location->mapping == NO_MAPPING)
			continue;
		frame->region = &binder_bind(stacker->binder, location->mapping)->region;
		location->vaddr = location->pc - frame->region->bias;
	}
	*unwound = (struct unwound_stack){ .frames = stacker->given_frames.at,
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
static uint32_t take_marker(struct stacker *stacker, uint64_t pc, struct unwound_stack *unwound)
{
	stacker->given_frames.count = 0;
	*PUSH(stacker->given_frames) =
		(struct unwound_frame){ .pc = pc, .address_id = NO_ADDRESS_ID };
	*unwound = (struct unwound_stack){ .frames = stacker->given_frames.at,
					   .count = 1,
					   .ending = ENDING_RECORDED };
	return store_stack(stacker, unwound, NULL);
}

/* A kernel thread has no user stack, nor has a process late in its exit. */
static uint32_t take_no_user_stack(struct stacker *stacker, const struct raw_sample *sample,
				   struct unwound_stack *unwound)
{
	*unwound = (struct unwound_stack){ .ending = sample->lacks_callers ? ENDING_RECORDED
									   : ENDING_WHOLE };
	return store_stack(stacker, unwound, NULL);
}

uint32_t stacker_take(struct stacker *stacker, const struct raw_sample *sample,
		      struct unwound_stack *unwound)
{
	if (sample->snapshot && sample->snapshot->flags & SAMPLE_UNPLACED)
		return take_marker(stacker, PC_UNKNOWN, unwound);
	if (sample->snapshot)
		return take_snapshot(stacker, sample, unwound);
	if (!sample->depth && sample->kernel_depth)
		return take_no_user_stack(stacker, sample, unwound);
	if (!sample->depth)
		return take_marker(stacker, PC_NO_STACK, unwound);
	if (sample->locations)
		return take_locations(stacker, sample, unwound);
	return take_pcs(stacker, sample, unwound);
}

uint32_t stacker_skip(struct stacker *stacker, const struct raw_sample *sample,
		      struct unwound_stack *unwound)
{
	const struct snapshot *snapshot = sample->snapshot;
	struct profile *profile = stacker->profile;

	if (snapshot ? snapshot->flags & SAMPLE_UNPLACED : !sample->depth || sample->locations)
		return stacker_take(stacker, sample, unwound);

	const struct process process = { stacker->binder, sample->space, &stacker->rivals };
	const struct address_space space = address_space_of(&process);
	const struct arch *arch = arch_of(settle_machine(profile, &process, sample));
	const enum mode mode = !snapshot || snapshot->flags & SAMPLE_NO_STATUS ? MODE_UNKNOWN
			       : snapshot->flags & SAMPLE_THUMB                ? MODE_THUMB
									       : MODE_PLAIN;

	unwind_leaf(stacker->unwinder, &space, arch, snapshot ? snapshot->pc : *sample->pcs, mode,
		    unwound);
	return profile_stack(profile, NO_STACK, profile_marker(profile, PC_NO_STACK));
}
