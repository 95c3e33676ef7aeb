/* A thread's last stack. Its outer frames are most often those of the next one too, and need no
 * second walk if all that they were worked out from is unchanged. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/frames.h"

/* Starts as zeros. */
struct trail {
	frame_list frames;
	enum ending ending;
	uint64_t layout;
	struct stack_words words; /* At the end of `room`, so that the outer ones stay in place. */
	struct stack_word *room;
	size_t capacity;
	uint64_t changed; /* The words above this address are as they were. */
	size_t next;      /* The frames before this one lie below the walk. */
};

/* Begins the next walk, over `words`. Under another `layout`, nothing is kept. */
void trail_begin(struct trail *trail, uint64_t layout, struct stack_words words);

/* If the walk is bound to go on from the last of `frames` as it did before, this completes them
 * and returns true. Their ending is then the trail's. */
bool trail_join(struct trail *trail, frame_list *frames);

void trail_deinit(struct trail *trail);
