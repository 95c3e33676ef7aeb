#include "unwind/doubts.h"

#include "dwarf/stretch.h"
#include "unwind/trials.h"
#include "unwind/unseen_vdso.h"

#define SHORTEST_VECTOR 16
#define MAX_CANDIDATES (LONGEST_VECTOR / SHORTEST_VECTOR)

static void settle_status(const struct walk_task *task, struct walk_plan *plan,
			  const struct address_doubts *doubts)
{
	plan->key.mode = doubts->mode;
	if (doubts->mode != MODE_UNKNOWN && !doubts->needs_flags)
		return;

	struct trial trials[2] = { { .plan = *plan }, { .plan = *plan } };

	for (size_t i = 0; i < COUNT_OF(trials); i++) {
		if (doubts->mode == MODE_UNKNOWN)
			trials[i].plan.key.mode = i ? MODE_THUMB : MODE_PLAIN;
		if (doubts->needs_flags)
			trials[i].plan.key.flags = doubts->flags[i];
	}
	*plan = trials_choose(task, trials, COUNT_OF(trials));
}

static bool register_is(const struct thread_state *thread, unsigned number, uint64_t value)
{
	return thread->registers.known >> number & 1 && thread->registers.values[number] == value;
}

/* A new thread begins with its parent's pc and registers, but none of its parent's callers. A child
 * that was given no stack of its own, as by fork, does have them. */
static void settle_clone(const struct walk_task *task, struct walk_plan *plan,
			 struct passed_call call)
{
	const struct arch *arch = task->arch;
	const struct thread_state *thread = task->thread;
	const enum ending ending = walk_thread(task, plan, NULL).ending;

	/* aarch64's vfork passes its own sp as the new stack, but has all its callers. */
	if (call.is_clone && ending != ENDING_WHOLE &&
	    register_is(thread, arch->clone_stack, thread->registers.values[arch->sp])) {
		plan_cut(plan, 1, ENDING_WHOLE);
		return;
	}
	/* The first caller can come from the link register, so only later ones prove a parent. */
	if (ending == ENDING_WHOLE || task->unwinder->frames.count > CONVINCING_LEAD)
		return;
	plan_cut(plan, 1,
		 call.is_clone3 && register_is(thread, arch->call_result, 0) ? ENDING_WHOLE
									     : ending);
}

/* While a thread is in a call that does not return, such as sigreturn or exit, its pc can point
 * into the next function. Returns true if it has moved the pc back to that call. */
static bool settle_last_call(const struct walk_task *task, struct walk_plan *plan,
			     const struct address_doubts *doubts)
{
	const uint8_t size = doubts->after_sigreturn ?: doubts->after_last_call;
	struct walk_plan inside = *plan;

	inside.key.pc -= size;
	inside.key.mode = task->arch->thumb_bit && size == 2 ? MODE_THUMB : MODE_PLAIN;
	if (!doubts->after_sigreturn || walk_thread(task, &inside, NULL).ending != ENDING_WHOLE) {
		struct walk_plan beyond = *plan;

		settle_status(task, &beyond, doubts);
		if (walk_thread(task, &beyond, NULL).ending == ENDING_WHOLE ||
		    (!doubts->after_sigreturn && task->unwinder->frames.count > CONVINCING_LEAD))
			return false;

		const enum ending ending = walk_thread(task, &inside, NULL).ending;

		/* sigreturn restores the registers one by one, so sp may have left the frame. */
		if (doubts->after_sigreturn)
			plan_cut(&inside, 1, ending);
	}
	*plan = inside;
	return true;
}

static void settle_pending(const struct walk_task *task, struct walk_plan *plan, uint8_t size)
{
	struct trial trials[2] = { { .plan = *plan }, { .plan = *plan } };

	trials[1].plan.key.pc -= size;
	*plan = trials_choose(task, trials, COUNT_OF(trials));
}

static struct address_info *look_up(const struct walk_task *task, struct walk_plan *plan)
{
	plan->info_key = plan->key;
	return plan->info =
		       address_info_at(&task->unwinder->cache, task->space, task->arch, plan->key);
}

/* The flags matter at few instructions. At the others, samples share one entry whatever they are.
 */
static struct address_info *look_up_with_needed_flags(const struct walk_task *task,
						      struct walk_plan *plan)
{
	const uint8_t flags = plan->key.flags;

	plan->key.flags = FLAGS_UNKNOWN;

	struct address_info *info = look_up(task, plan);

	if (!info || flags == FLAGS_UNKNOWN)
		return info;

	const struct address_doubts *doubts = address_doubts(task->arch, info);

	/* These last three can move the pc to another instruction. */
	if (!doubts->needs_flags &&
	    !(task->thread->may_be_in_kernel &&
	      (doubts->pending || doubts->after_sigreturn || doubts->after_last_call)))
		return info;
	plan->key.flags = flags;
	return look_up(task, plan);
}

void doubts_settle(const struct walk_task *task, struct walk_plan *plan)
{
	struct address_info *info = look_up_with_needed_flags(task, plan);

	if (!info)
		return;
	if (info->region->is_vdso && !info->region->code) {
		unseen_vdso_settle(task, plan);
		return;
	}

	const struct address_doubts *doubts = address_doubts(task->arch, info);

	if (task->thread->may_be_in_kernel &&
	    (doubts->after_sigreturn || doubts->after_last_call) && !doubts->call.is_clone &&
	    !doubts->call.is_clone3 && settle_last_call(task, plan, doubts))
		return;
	settle_status(task, plan, doubts);
	if (!task->thread->is_blocked && (doubts->call.is_clone || doubts->call.is_clone3))
		settle_clone(task, plan, doubts->call);
	else if (task->thread->may_be_in_kernel && doubts->pending && !plan->depth)
		settle_pending(task, plan, doubts->pending);
}

void doubts_settle_vector_length(const struct walk_task *task, struct walk_plan *plan)
{
	struct trial trials[MAX_CANDIDATES];

	for (uint32_t i = 0; i < MAX_CANDIDATES; i++) {
		trials[i] = (struct trial){ .plan = *plan };
		trials[i].plan.vector_bytes = (i + 1) * SHORTEST_VECTOR;
	}
	*plan = trials_choose(task, trials, MAX_CANDIDATES);
}
