#include "heap/stack_scan.h"

#include "core/frame_sizes.h"
#include "core/stack_plan.h"
#include "heap/worker.h"

/* What lies above a thread's first frame is short, and never changes. A longer scan holds the
 * program's data, and is unlikely to be the same twice. */
#define MOST_REPLAYED 32

/* These are too large for the program's stack. */
static struct {
	struct stack_plan plan;
	struct snapshot start;
} parts;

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

/* The first word from `at` that may be a code or stack address, or else `end`. */
static uintptr_t skip_data(const struct unwind *unwind, uintptr_t at, uintptr_t end)
{
	const struct module_table *modules = modules_current();

	for (; at < end; at += WORD) {
		const uintptr_t value = *(const uintptr_t *)at;

		if (value - unwind->sp <= unwind->top - unwind->sp ||
		    modules_may_hold(modules, value & unwind->code_mask))
			break;
	}
	return at;
}

/* Keeps every code and stack address in the range. `plan` may be null. False if the scan must
 * end. */
static bool scan_range(struct unwind *unwind, struct captured_stack *stack, uintptr_t at,
		       uintptr_t end, struct stack_plan *plan)
{
	const bool may_add = !stack_scan_is_over_limit(stack);

	while (at < end && !unwind_is_full(unwind)) {
		if (!unwind_can_read(unwind, at)) {
			stack->flags |= SAMPLE_OTHER_STACK;
			return false;
		}

		const uintptr_t stop =
			end - at > unwind->readable_end - at ? unwind->readable_end : end;

		if ((at = skip_data(unwind, at, stop)) >= stop)
			continue;

		struct stack_word word = { at, *(const uintptr_t *)at };
		uint32_t code = 0;

		at += WORD;
		if (word.value - unwind->sp <= unwind->top - unwind->sp)
			unwind_keep(unwind, word.address + unwind->shift, WORD_POINTER,
				    word.value - word.address);
		else if ((code = code_addresses_number(word.value &= unwind->code_mask, may_add)))
			unwind_keep(unwind, word.address + unwind->shift, WORD_CODE, code);
		else
			continue;
		if (plan && code)
			prepare_lead(word.value);
		if (plan)
			stack_plan_follow(plan, word);
	}
	return at >= end;
}

static __attribute__((noinline)) void scan_parts(struct unwind *unwind,
						 struct captured_stack *stack)
{
	parts.start =
		(struct snapshot){ .pc = code_addresses_pc(unwind->code),
				   .sp = unwind->sp,
				   .known = 3,
				   .registers = { unwind->fp[0].value, unwind->fp[1].value } };
	prepare_lead(parts.start.pc);
	stack_plan_begin(&parts.plan, modules_current(), &parts.start, unwind->top,
			 STACK_CAPTURE_SCAN_BYTES);
	for (uintptr_t start, end; stack_plan_next(&parts.plan, &start, &end);)
		if (!scan_range(unwind, stack, start, end, &parts.plan))
			break;
}

void stack_scan(struct unwind *unwind, struct captured_stack *stack)
{
	const uintptr_t span = unwind->top - unwind->sp;
	bool is_whole = false;

	stack->scan_start = unwind->code;
	for (int i = 0; i < 2; i++)
		if (unwind->fp[i].value - unwind->sp < span)
			unwind_keep_pointer(unwind, &unwind->fp[i]);
	stack->unwound = (size_t)(unwind->next - unwind->first);
	if (span > STACK_CAPTURE_SCAN_BYTES)
		scan_parts(unwind, stack);
	else
		is_whole = scan_range(unwind, stack, unwind->sp, unwind->top, NULL);
	if (!is_whole || span > MOST_REPLAYED * WORD)
		replays_give_up();
	else
		for (uintptr_t at = unwind->sp; at < unwind->top; at += WORD)
			replays_note_word(at, *(const uintptr_t *)at);
}
