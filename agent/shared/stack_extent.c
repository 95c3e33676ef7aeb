#include "shared/stack_extent.h"

#define LARGEST_GUARD (16u << 20)
/* One large frame can take sp this far below the end of its stack. */
#define FURTHEST_OVERRUN (256u << 20)
/* How far to look on a stack that is a part of some larger mapping, such as the heap. */
#define LARGEST_INNER_STACK (1u << 20)

static bool find_writable(struct process_view *view, board_word address,
			  struct memory_region *region)
{
	while (view->find_region(view, address, region) && region->end > address) {
		if (region->is_writable)
			return true;
		address = region->end;
	}
	return false;
}

/* A thread's stack has a guard below it, and the first thread's lies above all other data. */
static bool is_stack(struct process_view *view, const struct memory_region *region)
{
	struct memory_region other;

	if (view->find_region(view, region->start - 1, &other) && other.end == region->start &&
	    !other.is_writable && other.end - other.start <= LARGEST_GUARD)
		return true;
	return !find_writable(view, region->end, &other);
}

bool stack_region_find(struct process_view *view, board_word sp, struct memory_region *region,
		       bool *is_own)
{
	if (!find_writable(view, sp, region))
		return false;
	*is_own = is_stack(view, region);
	return sp >= region->start || (*is_own && region->start - sp <= FURTHEST_OVERRUN);
}

static bool add_piece(struct process_view *view, board_word sp, struct stack_extent *extent)
{
	struct stack_piece *piece = &extent->pieces[extent->count];
	struct memory_region region;

	sp &= ~(board_word)(view->word_size - 1);
	if (!stack_region_find(view, sp, &region, &piece->is_own))
		return false;
	piece->sp = sp;
	piece->start = sp > region.start ? sp : region.start;
	piece->end = piece->is_own || region.end - piece->start < LARGEST_INNER_STACK
			     ? region.end
			     : piece->start + LARGEST_INNER_STACK;
	extent->region = piece->is_own ? region : (struct memory_region){ 0 };
	extent->count++;
	return true;
}

static bool find_switch(struct stack_reader *reader, struct stack_extent *extent,
			struct signal_frame *frame)
{
	const struct stack_piece *piece = extent->pieces;
	board_word at = piece->start, value;

	for (; at < piece->end && at - piece->start < LARGEST_INNER_STACK &&
	       stack_reader_word(reader, at, &value);
	     at += reader->view->word_size) {
		if (!stack_reader_signal_frame(reader, at, value, frame))
			continue;
		extent->may_have_signal_frame = true;
		if (frame->stack_end && frame->stack_start <= piece->sp)
			return true;
	}
	extent->may_have_signal_frame |= at < piece->end;
	return false;
}

void stack_extent_find(struct stack_reader *reader, board_word sp, struct stack_extent *extent)
{
	struct stack_piece *low = extent->pieces, *high = low + 1;
	struct signal_frame frame;

	*extent = (struct stack_extent){ 0 };
	if (!add_piece(reader->view, sp, extent) || !find_switch(reader, extent, &frame) ||
	    !add_piece(reader->view, frame.sp, extent))
		return;
	extent->has_switched = true;
	/* An alternate stack can be an array on the thread's own, and the frame can be stale. */
	if (high->end == low->end) {
		if (high->sp < low->sp)
			*low = *high;
		extent->count = 1;
		return;
	}
	/* With no bounds, the frame may be in an array that this thread has lent to another. */
	if (frame.stack_end < low->end && (frame.stack_start || !low->is_own))
		low->end = frame.stack_end;
	if (high->start < low->start) {
		const struct stack_piece first = *high;

		*high = *low;
		*low = first;
	}
	if (low->end > high->start)
		low->end = high->start;
}
