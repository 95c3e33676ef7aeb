#include "heap/stack_capture.h"

#include "core/frame_sizes.h"
#include "core/stack_plan.h"
#include "heap/code_addresses.h"
#include "heap/libraries.h"
#include "heap/worker.h"

#define WORD sizeof(uintptr_t)
/* Replaces whatever alloca took, so that different sizes share one stack. If the host does not
 * unwind that frame by its frame pointer, it lands in this gap and finds no word, so it names no
 * caller. */
#define ALLOCA_GAP 0x10000
#define MOST_SCANS 1024
/* Unwinding a frame adds up to two words, and so does the start of a scan. */
#define HEADROOM 4

static struct {
	struct first_stack first;
	struct area words;
	size_t most_words;
	/* These two are too large for the program's stack. */
	struct stack_plan plan;
	struct snapshot plan_start;
} capturing;

/* What a frame pointer's register holds in the frame at hand, and where that was read. */
struct pointer {
	uintptr_t value, slot;
	bool is_kept;
};

struct unwind {
	struct captured_stack *stack;
	uintptr_t sp, top; /* `top` is 0 on a stack that is not the thread's own. */
	uintptr_t end; /* The end of another stack's mapping, plus one. 0 until it is looked up. */
	uintptr_t shift; /* Added to a true address to give the recorded one. */
	uintptr_t readable_page, code_mask;
	struct pointer fp[2];
	uint32_t code;
};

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

static void add(struct captured_stack *stack, uintptr_t address, enum word_kind kind,
		uintptr_t what)
{
	struct captured_word *at = stack->words + stack->count++;

	/* Insert in order, since a saved register is seen to be a frame pointer only in a later
	 * frame. */
	for (; at > stack->words && (intptr_t)(at[-1].address - address) > 0; at--)
		*at = at[-1];
	*at = (struct captured_word){ address, kind, (uint32_t)what };
}

static void add_pointer(struct unwind *unwind, struct pointer *pointer)
{
	if (!pointer->is_kept)
		add(unwind->stack, pointer->slot, WORD_POINTER,
		    pointer->value + unwind->shift - pointer->slot);
	pointer->is_kept = true;
}

/* Any page of any stack may have been protected since the last call. */
static bool is_readable(struct unwind *unwind, uintptr_t address)
{
	if (page_of(address) != unwind->readable_page && !sys_readable(address))
		return false;
	unwind->readable_page = page_of(address);
	return true;
}

static void refresh_regions(void *argument)
{
	(void)argument;
	regions_refresh();
}

/* A misread frame can lead past the end of a coroutine's stack, where a device may be mapped.
 * sp itself may already point there. */
static bool is_in_other_stack(struct unwind *unwind, uintptr_t address)
{
	if (page_of(address) == unwind->readable_page)
		return true;
	if (!unwind->end)
		unwind->end = regions_end(unwind->sp - 1) | 1;
	return address - unwind->sp <= STACK_CAPTURE_SCAN_BYTES && address < unwind->end - 1;
}

static bool read_slot(struct unwind *unwind, uintptr_t address, uintptr_t *value)
{
	if (address < unwind->sp || address % WORD)
		return false;
	if ((unwind->top ? address >= unwind->top : !is_in_other_stack(unwind, address)) ||
	    !is_readable(unwind, address))
		return false;
	*value = *(const uintptr_t *)address;
	return true;
}

/* The number of the code address that a frame with this top returns to, or 0 if it holds no return
 * address. */
static uint32_t caller_at(struct unwind *unwind, const struct frame *frame, uintptr_t top)
{
	uintptr_t pc;

	if (!read_slot(unwind, top - frame->lr, &pc))
		return 0;

	uint32_t code = code_addresses_intern_return(pc & unwind->code_mask, unwind->code);

	return code && code_addresses_get(code)->frame.call_size ? code : 0;
}

static bool unwind_frame(struct unwind *unwind)
{
	const struct frame frame = code_addresses_get(unwind->code)->frame;
	struct pointer *base = frame.base == FRAME_NO_BASE ? NULL : &unwind->fp[frame.base];
	uintptr_t top = unwind->sp + frame.size,
		  by_base = base ? base->value + (uintptr_t)frame.above_fp : 0;

	if (!frame.lr)
		return false;

	uint32_t caller = frame.grows && by_base > top ? caller_at(unwind, &frame, by_base) : 0;

	if (caller) {
		if (frame.is_measured)
			unwind->shift += ALLOCA_GAP - (by_base - top);
		top = by_base;
	} else if (!(caller = caller_at(unwind, &frame, top))) {
		return false;
	}
	if (base && top == by_base)
		add_pointer(unwind, base);
	add(unwind->stack, top - frame.lr + unwind->shift, WORD_RETURN, caller);
	for (int i = 0; i < 2; i++) {
		struct pointer saved = { .slot = top - frame.fp[i] + unwind->shift };

		if (frame.fp[i] && read_slot(unwind, top - frame.fp[i], &saved.value))
			unwind->fp[i] = saved;
	}
	unwind->sp = top;
	unwind->code = caller;
	return true;
}

bool stack_capture_is_over_scan_limit(const struct captured_stack *stack)
{
	return stack->scan_start && code_addresses_get(stack->scan_start)->scans >= MOST_SCANS;
}

static bool is_full(struct captured_stack *stack)
{
	if (stack->count + HEADROOM > capturing.most_words)
		stack->flags |= SAMPLE_CUT_WORDS;
	return stack->flags & SAMPLE_CUT_WORDS;
}

static void learn_frame_size(void *address)
{
	frame_sizes_allow();
	if (!modules_reopen())
		frame_sizes_learn(*(uintptr_t *)address);
	modules_close();
}

/* Unlike a signal handler, this can wait for the service thread to read the code. */
static void prepare_lead(uintptr_t address)
{
	bool is_new = false;

	frame_sizes_find(modules_current(), address, &is_new);
	if (is_new)
		worker_run(learn_frame_size, &address);
}

/* Keeps every code and stack address in the range. `plan` may be null. False if the scan must
 * end. */
static bool scan_range(struct unwind *unwind, uintptr_t at, uintptr_t end, struct stack_plan *plan)
{
	struct captured_stack *stack = unwind->stack;
	uint32_t (*find)(uintptr_t) = stack_capture_is_over_scan_limit(stack)
					      ? code_addresses_find
					      : code_addresses_intern;

	for (; at < end && !is_full(stack); at += WORD) {
		if (!is_readable(unwind, at)) {
			stack->flags |= SAMPLE_OTHER_STACK;
			return false;
		}

		uintptr_t value = *(const uintptr_t *)at;
		uint32_t code = 0;

		if (value - unwind->sp <= unwind->top - unwind->sp)
			add(stack, at + unwind->shift, WORD_POINTER, value - at);
		else if ((code = find(value &= unwind->code_mask)))
			add(stack, at + unwind->shift, WORD_CODE, code);
		else
			continue;
		if (plan && code)
			prepare_lead(value);
		if (plan)
			stack_plan_follow(plan, (struct stack_word){ at, value });
	}
	return at >= end;
}

static __attribute__((noinline)) void scan_parts(struct unwind *unwind)
{
	struct snapshot *from = &capturing.plan_start;

	*from = (struct snapshot){ .pc = code_addresses_pc(unwind->code),
				   .sp = unwind->sp,
				   .known = 3,
				   .registers = { unwind->fp[0].value, unwind->fp[1].value } };
	prepare_lead(from->pc);
	stack_plan_begin(&capturing.plan, modules_current(), from, unwind->top,
			 STACK_CAPTURE_SCAN_BYTES);
	for (uintptr_t start, end; stack_plan_next(&capturing.plan, &start, &end);)
		if (!scan_range(unwind, start, end, &capturing.plan))
			break;
}

/* Scans the rest of the stack, as a CPU sample does. */
static void scan(struct unwind *unwind)
{
	struct captured_stack *stack = unwind->stack;
	uintptr_t span = unwind->top - unwind->sp;

	stack->scan_start = unwind->code;
	for (int i = 0; i < 2; i++)
		if (unwind->fp[i].value - unwind->sp < span)
			add_pointer(unwind, &unwind->fp[i]);
	stack->unwound = stack->count;
	if (span > STACK_CAPTURE_SCAN_BYTES)
		scan_parts(unwind);
	else
		scan_range(unwind, unwind->sp, unwind->top, NULL);
}

bool stack_capture_take(const struct call *call, struct captured_stack *stack)
{
	struct unwind unwind = { .stack = stack,
				 .sp = (uintptr_t)(call + 1),
				 .readable_page = page_of((uintptr_t)&call->lr),
				 .code_mask = machine_code_mask(),
				 .fp = { { call->fp[0], (uintptr_t)&call->fp[0], false },
					 { call->fp[1], (uintptr_t)&call->fp[1], false } } };

	libraries_begin_walk();
	unwind.top = extent_top(&this_thread.extent, &capturing.first, unwind.sp);
	/* Far from its top, a thread's own stack is known only by its mapping. */
	if (!unwind.top && !regions_end(unwind.sp - 1)) {
		worker_run_plain(refresh_regions);
		unwind.top = extent_top(&this_thread.extent, &capturing.first, unwind.sp);
	}
	unwind.code = code_addresses_intern_return(call->lr, 0);
	*stack = (struct captured_stack){ .words = capturing.words.at,
					  .sp = unwind.sp,
					  .flags = unwind.top ? 0 : SAMPLE_OTHER_STACK };
	if (!unwind.code)
		return !libraries_find(call->lr);
	add(stack, (uintptr_t)&call->lr, WORD_RETURN, unwind.code);
	while (!is_full(stack) && unwind_frame(&unwind))
		;
	stack->unwound = stack->count;
	if (unwind.top > unwind.sp && !is_full(stack) &&
	    !code_addresses_get(unwind.code)->frame.is_outermost)
		scan(&unwind);
	return true;
}
