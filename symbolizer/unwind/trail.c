#include "unwind/trail.h"

#include <string.h>

/* Returns an address above which they are the same as the last ones. */
static uint64_t take_words(struct trail *trail, struct stack_words words)
{
	struct stack_words *old = &trail->words;
	size_t same = old->count && words.count ? stack_words_same_tail(*old, words) : 0;
	uint64_t changed = MAX(same < old->count ? old->at[old->count - 1 - same].address : 0,
			       same < words.count ? words.at[words.count - 1 - same].address : 0);

	if (words.count >= trail->capacity) {
		trail->capacity = 2 * words.count + 1;
		trail->room = reallocate(trail->room, trail->capacity, sizeof(*trail->room));
		same = 0;
	}
	*old = (struct stack_words){ trail->room + trail->capacity - words.count, words.count };
	if (same < words.count)
		memcpy(old->at, words.at, (words.count - same) * sizeof(*words.at));
	return changed;
}

void trail_begin(struct trail *trail, uint64_t layout, struct stack_words words)
{
	trail->changed = take_words(trail, words);
	/* A stack that was cut at the limit would be cut elsewhere now. */
	if (layout != trail->layout || trail->frames.count == UNWIND_MAX_DEPTH)
		trail->frames.count = 0;
	trail->layout = layout;
	trail->next = 0;
}

bool trail_join(struct trail *trail, frame_list *frames)
{
	const struct unwound_frame *frame = &frames->at[frames->count - 1];

	if (frame->sp <= trail->changed)
		return false;
	while (trail->next < trail->frames.count && trail->frames.at[trail->next].sp < frame->sp)
		trail->next++;

	size_t kept = trail->frames.count - trail->next;

	if (!kept || frames->count + kept >= UNWIND_MAX_DEPTH)
		return false;

	const struct unwound_frame *old = &trail->frames.at[trail->next];

	/* Each site has one note. */
	if (old->sp != frame->sp || old->note != frame->note || old->looks_inward)
		return false;
	frames->count--;
	if (frames->count + kept > frames->capacity) {
		frames->capacity = 2 * (frames->count + kept);
		frames->at = reallocate(frames->at, frames->capacity, sizeof(*old));
	}
	memcpy(frames->at + frames->count, old, kept * sizeof(*old));
	frames->count += kept;
	return true;
}

void trail_deinit(struct trail *trail)
{
	RELEASE(trail->frames);
	free(trail->room);
}
