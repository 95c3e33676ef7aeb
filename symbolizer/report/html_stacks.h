/* The stacks of single waits and of holders, as one tree in the HTML report's data. They do not
 * come from the view, since a filter may leave out the holder of a wait that it keeps. */
#pragma once

#include "report/view.h"

struct page_node {
	uint32_t caller, frame;
	uint32_t own_frame; /* As frames_own() gives it, if a stack ends here. Else NO_STEP. */
};

/* Set `view`, and zero the rest. */
struct page_stacks {
	const struct view *view;
	struct map stacks, frames; /* From the profile's indexes to ours. */
	VECTOR(struct page_node) nodes;
	VECTOR(uint32_t) frame_list, path;
};

/* The node of its innermost frame that --hide leaves, or -1 if there is none. */
int64_t page_stacks_add(struct page_stacks *stacks, uint32_t leaf);

/* Prints the members `frames` and `stacks`, each after a comma. */
void page_stacks_print(FILE *out, const struct page_stacks *stacks);

void page_stacks_deinit(struct page_stacks *stacks);
