#include "unwind/previous_stack.h"

#include <string.h>

void previous_stack_deinit(struct previous_stack *previous)
{
	RELEASE(previous->frames);
}

void previous_stack_begin(struct previous_stack *previous, uint64_t space_version,
			  uint64_t unchanged_above)
{
	/* A stack that was cut at the depth limit would be cut at another frame now. */
	if (space_version != previous->space_version || previous->frames.count == UNWIND_MAX_DEPTH)
		previous->frames.count = 0;
	previous->space_version = space_version;
	previous->unchanged_above = unchanged_above;
	previous->next = 0;
}

size_t previous_stack_join(struct previous_stack *previous, frame_list *frames)
{
	const struct unwound_frame *frame = &frames->at[frames->count - 1];

	if (frame->sp <= previous->unchanged_above)
		return 0;
	while (previous->next < previous->frames.count &&
	       previous->frames.at[previous->next].sp < frame->sp)
		previous->next++;

	size_t reused = previous->frames.count - previous->next;

	if (!reused || frames->count + reused >= UNWIND_MAX_DEPTH)
		return 0;

	const struct unwound_frame *old = &previous->frames.at[previous->next];

	if (old->sp != frame->sp || old->address_id != frame->address_id || old->needs_callees)
		return 0;
	frames->count--;
	if (frames->count + reused > frames->capacity) {
		frames->capacity = 2 * (frames->count + reused);
		frames->at = reallocate(frames->at, frames->capacity, sizeof(*old));
	}
	memcpy(frames->at + frames->count, old, reused * sizeof(*old));
	frames->count += reused;
	return reused;
}

void previous_stack_replace(struct previous_stack *previous, frame_list *frames, enum ending ending)
{
	frame_list spare = previous->frames;

	previous->frames = *frames;
	previous->ending = ending;
	*frames = spare;
}
