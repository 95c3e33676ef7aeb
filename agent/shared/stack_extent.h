/* Finds the memory that holds a stopped thread's frames. Freestanding. */
#pragma once

#include "shared/stack_reader.h"

/* The frames of one stack. If it has overflowed, `sp` is below `start`. */
struct stack_piece {
	board_word sp, start, end;
	bool is_own; /* It is a mapping of its own. Otherwise `end` is only a limit. */
};

/* A handler on an alternate stack has its callers on a second piece. */
struct stack_extent {
	struct stack_piece pieces[2]; /* In rising order. They do not overlap. */
	size_t count;
	bool has_switched; /* There were two, which may have been joined. */
	bool may_have_signal_frame;
	struct memory_region region; /* The thread's own stack, or zeros. */
};

void stack_extent_find(struct stack_reader *reader, board_word sp, struct stack_extent *extent);

/* Finds the stack that holds `sp`, or that it has run off. `*is_own` is as in a piece. */
bool stack_region_find(struct process_view *view, board_word sp, struct memory_region *region,
		       bool *is_own);
