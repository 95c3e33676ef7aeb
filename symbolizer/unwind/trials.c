#include "unwind/trials.h"

/* The first frame is the same one in both, even if they take it for different instructions. */
static size_t common_depth(const struct trial *a, const struct trial *b)
{
	size_t depth = 1;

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

struct walk_plan trials_choose(const struct walk_task *task, struct trial *trials, size_t count)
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
		plan_cut(&plan, depth, best->ending == ENDING_WHOLE ? ENDING_DOUBT : best->ending);
	for (size_t i = 0; i < count; i++)
		RELEASE(trials[i].frames);
	return plan;
}
