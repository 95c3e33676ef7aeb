/* The stack that was last unwound for a thread. The next one usually has the same outer frames, and
 * those need no second walk if nothing that they were worked out from has changed. */
#pragma once

#include "unwind/frames.h"

/* A zeroed one is empty. Its members are the unwinder's. */
struct previous_stack {
	frame_list frames;
	enum ending ending;
	uint64_t space_version;
	uint64_t unchanged_above;
	size_t next; /* The frames before this index lie below where the present walk has got to. */
};

void previous_stack_deinit(struct previous_stack *previous);

/* The rest is for the unwinder alone. */

/* Begins a walk. A stack from another version of the address space is forgotten. */
void previous_stack_begin(struct previous_stack *previous, uint64_t space_version,
			  uint64_t unchanged_above);

/* If the walk is certain to go on from the last of `frames` as it did before, this replaces that
 * frame with the previous ones from there outward. Returns how many those are, or 0. */
size_t previous_stack_join(struct previous_stack *previous, frame_list *frames);

/* Takes over the finished `frames`, and leaves a spare buffer in their place. */
void previous_stack_replace(struct previous_stack *previous, frame_list *frames,
			    enum ending ending);
