#include "unwind/walk.h"

#include "shared/stack_coding.h"
#include "unwind/wild_pc.h"

/* Moves to the caller and returns ENDING_WHOLE, or else says why it cannot. At the outermost frame
 * it sets `*done` and returns ENDING_WHOLE too. */
static enum ending step(struct walk *walk, bool *done)
{
	struct address_info *info = walk->info;
	enum ending ending = info->region->code ? ENDING_NO_RULE : ENDING_NO_CODE;

	/* Only a damaged return address or pointer leads between two of aarch64's instructions. */
	if (walk->arch->link && !walk->arch->thumb_bit && info->pc % 4)
		return ENDING_DOUBT;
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

	bool is_first_rule = true;

	for (unsigned i = 0;
	     i < info->answer_count || address_ask(&walk->unwinder->cache, walk->arch, info, i);
	     i++) {
		*done = info->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (info->answers[i].finding == FINDING_NONE)
			continue;
		if (is_first_rule)
			walk_note_plain_step(walk, info, &info->answers[i]);
		is_first_rule = false;
		ending = walk_apply(walk, info->answers[i].rule);
		if (ending == ENDING_WHOLE) {
			recent_frame(walk, 0)->method = (uint8_t)info->answers[i].method;
			return ending;
		}
	}
	/* Such a function has no caller, whatever a rule has found where one would be. */
	*done = (ending == ENDING_NOT_SAVED || ending == ENDING_DOUBT) &&
		address_begins_process(info);
	return *done ? ENDING_WHOLE : ending;
}

static enum ending step_by(struct walk *walk, const struct frame_rule *rule)
{
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	return walk_apply(walk, rule);
}

static enum ending step_to(struct walk *walk, uint64_t return_address)
{
	for (unsigned i = 0; address_ask(&walk->unwinder->cache, walk->arch, walk->info, i); i++)
		if (walk->info->answers[i].finding == FINDING_RULE)
			return walk_apply_assuming(walk, walk->info->answers[i].rule,
						   return_address);
	return ENDING_NO_RULE;
}

static size_t deepest(const struct walk *walk)
{
	return walk->has_all_of_stack ? STACK_CODING_MAX_WORDS : UNWIND_MAX_DEPTH;
}

static enum ending step_as_planned(struct walk *walk, const struct walk_plan *plan,
				   const struct previous_stack *previous, bool *done)
{
	const size_t depth = walk->unwinder->frames.count;

	if (!walk->info)
		return wild_pc_leave(walk);
	if (plan->first_rule && depth == 1)
		return step_by(walk, plan->first_rule);
	if (depth == plan->assumed_depth)
		return step_to(walk, plan->assumed_return);
	/* Each frame that the plan may concern, or that may be reused, needs a look of its own. */
	if (walk->info->plain.rule &&
	    walk_step_plainly(walk, plan->depth || plan->assumed_depth ? 0 : deepest(walk),
			      previous ? previous->unchanged_above : UINT64_MAX))
		return ENDING_WHOLE;
	return step(walk, done);
}

/* In an overwritten stack, any address may pass for one that follows an indirect call. */
static enum ending drop_unproven_caller(struct walk *walk, enum ending ending)
{
	if (!walk->has_all_of_stack || ending != ENDING_NO_RULE || !walk->info ||
	    walk->key.interrupted || walk->info->sigreturn || walk->info->go.role ||
	    walk->info->call != CALL_INDIRECT || address_function(walk->info))
		return ending;
	walk->unwinder->frames.count--;
	recent_frame(walk, 0)->tail_frames = NULL;
	return ENDING_DOUBT;
}

/* A stack whose copy is cut ends with ENDING_NOT_SAVED if that is the cause, and only then. */
static enum ending blame(const struct walk *walk, enum ending ending)
{
	if (walk->ran_out && walk->info && walk->info->go.role < GO_MCALL)
		return ENDING_NOT_SAVED;
	return ending == ENDING_NOT_SAVED ? ENDING_DOUBT : ending;
}

/* Sets `*reused` if the outer frames could be taken from `previous`. */
static enum ending walk_out(struct walk *walk, const struct walk_plan *plan,
			    struct previous_stack *previous, size_t *reused)
{
	struct unwinder *unwinder = walk->unwinder;

	for (;;) {
		bool done = false;

		add_frame(unwinder, walk->info, walk->key)->sp = walk->sp;
		if (!walk->info && !(walk->has_all_of_stack && walk->arch->at_calls->ask))
			return ENDING_NO_CODE;
		if (unwinder->frames.count == plan->depth)
			return plan->ending;
		if (!walk->arch->at_calls->ask || unwinder->frames.count == deepest(walk))
			return ENDING_NO_RULE;
		/* An interrupted frame is never reused, as its caller may be in a register. */
		if (previous && !walk->key.interrupted && !walk->sp_is_lower_bound &&
		    (*reused = previous_stack_join(previous, &unwinder->frames)))
			return previous->ending;

		walk->ran_out = false;

		const enum ending ending = step_as_planned(walk, plan, previous, &done);

		if (ending != ENDING_WHOLE)
			return walk->is_cut ? blame(walk, ending)
					    : drop_unproven_caller(walk, ending);
		if (done)
			return ending;
	}
}

bool frames_call_directly(frame_list frames, size_t index)
{
	const struct unwound_frame *frame = index < frames.count ? &frames.at[index] : NULL;
	const struct code *code = frame && frame->region ? frame->region->code : NULL;
	uint64_t target;

	return code && module_binary(code->module) &&
	       elf_call_before(module_binary(code->module),
			       (frame->pc - frame->region->bias) | frame->thumb,
			       &target) == CALL_DIRECT;
}

static bool are_same_keys(struct address_key a, struct address_key b)
{
	return a.pc == b.pc && a.mode == b.mode && a.interrupted == b.interrupted &&
	       a.flags == b.flags;
}

struct walk_result walk_thread(const struct walk_task *task, const struct walk_plan *plan,
			       struct previous_stack *previous)
{
	const struct thread_state *thread = task->thread;
	struct unwinder *unwinder = task->unwinder;
	struct registers from_signal;
	struct walk walk = { .unwinder = unwinder,
			     .space = task->space,
			     .arch = task->arch,
			     .memory = thread->memory,
			     .vector_bytes = plan->vector_bytes,
			     .is_cut = thread->is_cut,
			     .has_all_of_stack = thread->has_all_of_stack,
			     .is_not_by_return = thread->is_not_by_return,
			     .interrupted = &thread->registers,
			     .from_signal = &from_signal,
			     .key = plan->key,
			     .sp = thread->registers.values[task->arch->sp] };
	struct walk_result result = { 0 };

	walk_prepare_for_go(&walk);
	unwinder->frames.count = unwinder->applied.count = 0;
	walk.info = plan->info && are_same_keys(plan->key, plan->info_key)
			    ? plan->info
			    : info_at(&walk, walk.key);
	if (previous)
		previous_stack_begin(previous, task->space->version,
				     thread->memory->unchanged_above);
	result.ending = walk_out(&walk, plan, plan->depth ? NULL : previous, &result.reused);
	result.ending = wild_pc_settle(&walk, result.ending);
	unwinder->last_info = walk.info;
	result.lacks_vector_length = walk.lacks_vector_length;
	/* The next stack must not take over an end that only this one's doubts have set. */
	for (size_t i = 0; plan->depth && i < unwinder->frames.count; i++)
		unwinder->frames.at[i].needs_callees = true;
	return result;
}
