#include "heap/stack_capture.h"

#include "heap/code_addresses.h"
#include "heap/stack_scan.h"
#include "heap/worker.h"

/* Unwinding a frame adds up to two words, and so does the start of a scan. */
#define HEADROOM 4

static struct {
	struct first_stack first;
	struct area words;
	size_t most_words;
} capturing;

void stack_capture_init(void)
{
	first_stack_init(&capturing.first);
}

bool stack_capture_open(size_t most_words, uintptr_t first_stack_top)
{
	first_stack_refine(&capturing.first, first_stack_top);
	capturing.most_words = most_words;
	return area_reserve(&capturing.words, most_words * sizeof(struct captured_word));
}

bool stack_capture_is_on_first_stack(uintptr_t address)
{
	/* The limit also covers the arguments, so the stack ends before `size` is used up. */
	return capturing.first.top - address < capturing.first.size / 2;
}

static void refresh_regions(void *argument)
{
	(void)argument;
	regions_refresh();
}

static __attribute__((noinline)) uintptr_t look_for_top(uintptr_t sp)
{
	return extent_top(&this_thread.extent, &capturing.first, sp);
}

uintptr_t stack_capture_find_top(uintptr_t sp)
{
	uintptr_t top = look_for_top(sp);

	/* Far from its top, a thread's own stack is known only by its mapping. */
	if (!top && !regions_end(sp - 1)) {
		worker_run_plain(refresh_regions);
		top = look_for_top(sp);
	}
	if (top == capturing.first.top)
		this_thread.extent = (struct stack_extent){ top - capturing.first.size, top };
	return top;
}

bool stack_capture_take(const struct call *call, uintptr_t top, struct captured_stack *stack)
{
	const uintptr_t sp = (uintptr_t)(call + 1), page = page_of((uintptr_t)&call->lr);
	struct captured_word *words = capturing.words.at;

	libraries_begin_walk();

	struct unwind unwind = { .first = words,
				 .next = words + 1,
				 .last = words + capturing.most_words - HEADROOM,
				 .sp = sp,
				 .top = top,
				 .first_sp = sp,
				 .readable = page,
				 .readable_end = page + SYS_PAGE,
				 .code_mask = machine_code_mask(),
				 .code = code_addresses_intern_return(call->lr, 0) };

	*stack = (struct captured_stack){ .words = words,
					  .sp = sp,
					  .flags = top ? 0 : SAMPLE_OTHER_STACK };
	/* The search for this one's library is tried again as time passes. */
	if (!unwind.code) {
		replays_give_up();
		return !libraries_find(call->lr);
	}
	for (int i = 0; i < 2; i++)
		unwind.fp[i] = (struct pointer){ call->fp[i], (uintptr_t)&call->fp[i],
						 (uintptr_t)&call->fp[i] };
	replays_note_word((uintptr_t)&call->lr, call->lr);
	*words = (struct captured_word){ (uintptr_t)&call->lr, WORD_RETURN, unwind.code };
	unwind_frames(&unwind);
	stack->unwound = (size_t)(unwind.next - words);
	if (top > unwind.sp && !unwind_is_full(&unwind) &&
	    !code_addresses_get(unwind.code)->frame.is_outermost)
		stack_scan(&unwind, stack);
	stack->count = (size_t)(unwind.next - words);
	if (unwind_is_full(&unwind))
		stack->flags |= SAMPLE_CUT_WORDS;
	return true;
}
