#include "unwind/doubts.h"

#include "dwarf/stretch.h"

#define SHORTEST_VECTOR 16
#define MAX_CANDIDATES (LONGEST_VECTOR / SHORTEST_VECTOR)
/* One stale return address can pass the checks, but hardly this many in a row. */
#define CONVINCING_LEAD 2

/* A plan, and the stack that it gives. */
struct trial {
	struct walk_plan plan;
	frame_list frames;
	enum ending ending;
	bool fits_link; /* The link register has the address of its first caller. */
};

static void cut(struct walk_plan *plan, size_t depth, enum ending ending)
{
	plan->depth = depth;
	plan->ending = ending;
}

static size_t common_depth(const struct trial *a, const struct trial *b)
{
	size_t depth = 0;

	while (depth < MIN(a->frames.count, b->frames.count) &&
	       a->frames.at[depth].pc == b->frames.at[depth].pc &&
	       a->frames.at[depth].region == b->frames.at[depth].region)
		depth++;
	return depth;
}

static bool is_better(const struct trial *a, const struct trial *b)
{
	if ((a->ending == ENDING_WHOLE) != (b->ending == ENDING_WHOLE))
		return a->ending == ENDING_WHOLE;
	if (a->ending == ENDING_WHOLE && a->fits_link != b->fits_link)
		return a->fits_link;
	return a->frames.count > b->frames.count;
}

/* Whether the stack shows `rival` to be wrong. One that has run into unknown code may be right. */
static bool refutes(const struct trial *best, const struct trial *rival)
{
	if (best->ending == ENDING_WHOLE && best->fits_link && !rival->fits_link)
		return true;
	if (rival->ending != ENDING_DOUBT && rival->ending != ENDING_NOT_SAVED)
		return best->ending == ENDING_WHOLE && rival->ending == ENDING_NO_RULE &&
		       rival->frames.count == common_depth(best, rival);
	return best->ending == ENDING_WHOLE ||
	       best->frames.count >= rival->frames.count + CONVINCING_LEAD;
}

/* A function that has made no call still has its return address there, even if it has saved it. */
static bool fits_link(const struct walk_task *task, frame_list frames)
{
	const struct registers *registers = &task->thread->registers;
	const unsigned link = task->arch->link;

	if (!link || frames.count < 2 || !(registers->known >> link & 1))
		return false;

	const struct address_info *caller =
		address_info_at(&task->unwinder->cache, task->space, task->arch,
				key_of_return(task->arch, registers->values[link]));

	return caller && caller->id == frames.at[1].address_id;
}

/* Returns the plan that the stack proves, or else one that ends where the others part from it. */
static struct walk_plan choose(const struct walk_task *task, struct trial *trials, size_t count)
{
	const struct trial *best = trials;

	for (struct trial *trial = trials; trial < trials + count; trial++) {
		trial->ending = walk_thread(task, &trial->plan, NULL).ending;
		trial->frames = task->unwinder->frames;
		trial->fits_link = fits_link(task, trial->frames);
		task->unwinder->frames = (frame_list){ 0 };
		best = is_better(trial, best) ? trial : best;
	}

	struct walk_plan plan = best->plan;
	size_t depth = best->frames.count;

	for (const struct trial *rival = trials; rival < trials + count; rival++)
		if (!refutes(best, rival))
			depth = MIN(depth, common_depth(best, rival));
	if (depth < best->frames.count)
		cut(&plan, depth, best->ending == ENDING_WHOLE ? ENDING_DOUBT : best->ending);
	for (size_t i = 0; i < count; i++)
		RELEASE(trials[i].frames);
	return plan;
}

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
	*plan = choose(task, trials, COUNT_OF(trials));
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

	if (call.is_clone &&
	    register_is(thread, arch->clone_stack, thread->registers.values[arch->sp])) {
		cut(plan, 1, ENDING_WHOLE);
		return;
	}

	const enum ending ending = walk_thread(task, plan, NULL).ending;

	/* The first caller can come from the link register, so only later ones prove a parent. */
	if (ending == ENDING_WHOLE || task->unwinder->frames.count > CONVINCING_LEAD)
		return;
	cut(plan, 1,
	    call.is_clone3 && register_is(thread, arch->call_result, 0) ? ENDING_WHOLE : ending);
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
			cut(&inside, 1, ending);
	}
	*plan = inside;
	return true;
}

void doubts_settle(const struct walk_task *task, struct walk_plan *plan)
{
	struct address_info *info =
		address_info_at(&task->unwinder->cache, task->space, task->arch, plan->key);

	if (!info)
		return;

	const struct address_doubts *doubts = address_doubts(task->arch, info);

	if (task->thread->may_be_in_kernel &&
	    (doubts->after_sigreturn || doubts->after_last_call) && !doubts->call.is_clone &&
	    !doubts->call.is_clone3 && settle_last_call(task, plan, doubts))
		return;
	settle_status(task, plan, doubts);
	if (doubts->call.is_clone || doubts->call.is_clone3)
		settle_clone(task, plan, doubts->call);
}

void doubts_settle_vector_length(const struct walk_task *task, struct walk_plan *plan)
{
	struct trial trials[MAX_CANDIDATES];

	for (uint32_t i = 0; i < MAX_CANDIDATES; i++) {
		trials[i] = (struct trial){ .plan = *plan };
		trials[i].plan.vector_bytes = (i + 1) * SHORTEST_VECTOR;
	}
	*plan = choose(task, trials, MAX_CANDIDATES);
}
