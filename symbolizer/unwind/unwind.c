#include "unwind/unwind.h"

#include "unwind/tail_calls.h"
#include "unwind/walk.h"

struct unwinder *unwinder_open(void)
{
	return allocate(1, sizeof(struct unwinder));
}

void unwinder_close(struct unwinder *unwinder)
{
	address_cache_deinit(&unwinder->cache);
	RELEASE(unwinder->frames);
	RELEASE(unwinder->applied);
	free(unwinder);
}

/* Moves to the caller and returns ENDING_WHOLE, or else says why it cannot. At the outermost frame
 * it sets `*done` and returns ENDING_WHOLE too. */
static enum ending step(struct walk *walk, bool *done)
{
	struct address_info *info = walk->info;
	enum ending ending = info->region->code ? ENDING_NO_RULE : ENDING_NO_CODE;

	*done = info->is_entry;
	if (*done)
		return ENDING_WHOLE;
	/* A handler on an alternate stack has interrupted code whose stack was not saved. */
	if (!(walk->interrupted->known >> walk->arch->sp & 1))
		return ENDING_NOT_SAVED;
	if (info->sigreturn)
		return walk->sp_is_lower_bound ? ENDING_NO_RULE : walk_cross_signal_frame(walk);
	if (info->go.role)
		return walk->sp_is_lower_bound ? ENDING_NO_RULE : walk_cross_go_frame(walk, done);
	for (unsigned i = 0;
	     i < info->answer_count || address_ask(&walk->unwinder->cache, walk->arch, info, i);
	     i++) {
		*done = info->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (info->answers[i].finding == FINDING_NONE)
			continue;
		ending = walk_apply(walk, info->answers[i].rule);
		if (ending == ENDING_WHOLE) {
			recent_frame(walk, 0)->method = (uint8_t)info->answers[i].method;
			return ending;
		}
	}
	*done = ending == ENDING_NOT_SAVED && address_begins_process(info);
	return *done ? ENDING_WHOLE : ending;
}

/* Sets `*reused` if the outer frames could be taken from `previous`. */
static enum ending walk_out(struct walk *walk, struct previous_stack *previous, size_t *reused)
{
	struct unwinder *unwinder = walk->unwinder;

	for (;;) {
		bool done;

		add_frame(unwinder, walk->info, walk->key)->sp = walk->sp;
		if (!walk->info)
			return ENDING_NO_CODE;
		if (!walk->arch->at_calls->ask || unwinder->frames.count == UNWIND_MAX_DEPTH)
			return ENDING_NO_RULE;
		/* An interrupted frame is never reused, as its caller may be in a register. */
		if (!walk->key.interrupted && !walk->sp_is_lower_bound &&
		    (*reused = previous_stack_join(previous, &unwinder->frames)))
			return previous->ending;

		enum ending ending = step(walk, &done);

		if (ending != ENDING_WHOLE || done)
			return ending;
	}
}

void unwind_thread(struct unwinder *unwinder, const struct address_space *space,
		   const struct arch *arch, const struct thread_state *thread,
		   struct previous_stack *previous, struct unwound_stack *stack)
{
	struct registers from_signal;
	struct walk walk = { .unwinder = unwinder,
			     .space = space,
			     .arch = arch,
			     .memory = thread->memory,
			     .vector_bytes = thread->vector_bytes,
			     .interrupted = &thread->registers,
			     .from_signal = &from_signal,
			     .key = { thread->pc, thread->mode, true, thread->flags },
			     .sp = thread->registers.values[arch->sp] };
	size_t reused = 0;

	walk_prepare_for_go(&walk);
	unwinder->frames.count = unwinder->applied.count = 0;
	walk.info = info_at(&walk, walk.key);
	previous_stack_begin(previous, space->version, thread->memory->unchanged_above);

	const struct tail_frames *innermost =
		thread->calls_allocator && walk.info
			? tail_calls_to_allocator(&unwinder->cache, walk.info)
			: NULL;
	enum ending ending = walk_out(&walk, previous, &reused);
	const frame_list frames = unwinder->frames;

	*stack = (struct unwound_stack){ .frames = frames.at,
					 .count = frames.count,
					 .tail_frames = innermost,
					 .reused = reused,
					 .ending = ending };
	for (size_t i = 0; i + 1 < frames.count; i++)
		stack->callers_by_method[frames.at[i].method]++;
	previous_stack_replace(previous, &unwinder->frames, ending);
}
