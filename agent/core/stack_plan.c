#include "core/stack_plan.h"

#include "core/frame_sizes.h"

/* A lead is followed this far: over a frame that is not listed as large, and its saved registers.
 */
#define WINDOW (FRAME_SIZES_LEAST + 512)
/* This share of the parts goes to the outer end, which needs no lead. */
#define OUTER_RATIO 16

static bool is_inside(const struct stack_plan *plan, uintptr_t address)
{
	return address - plan->sp < plan->top - plan->sp;
}

/* Adds `address` to the list, unless that is full or has an address in the same part. */
static void add_once(const struct stack_plan *plan, uintptr_t *list, unsigned *count, unsigned most,
		     uintptr_t address)
{
	if (*count == most || !is_inside(plan, address))
		return;
	for (unsigned i = *count; i--;)
		if ((list[i] ^ address) < plan->part_size)
			return;
	list[(*count)++] = address;
}

static void add_window(struct stack_plan *plan, uintptr_t address)
{
	for (unsigned ahead = 0; ahead <= WINDOW; ahead += WINDOW / 2)
		add_once(plan, plan->parts, &plan->part_count, plan->most_parts, address + ahead);
}

static void add_guess(struct stack_plan *plan, uintptr_t address)
{
	add_once(plan, plan->guesses, &plan->guess_count, STACK_PLAN_GUESSES, address);
}

void stack_plan_follow(struct stack_plan *plan, struct stack_word word)
{
	uintptr_t target = word.value;

	if (!is_inside(plan, target)) {
		const uint32_t size = frame_sizes_find(plan->table, target, &plan->met_new_code);

		add_window(plan, word.address);
		if (!size)
			return;
		target = word.address + size;
		/*
		 * The frame may also begin where an earlier lead points. aarch64 keeps a return
		 * address below the arrays of the function that returns, and Thumb's frame pointer
		 * is below the fixed arrays.
		 */
		for (unsigned i = 0, count = plan->guess_count; i < count; i++)
			if (plan->guesses[i] > word.address)
				add_guess(plan, plan->guesses[i] + size);
	} else if (target % sizeof(target) || target <= word.address + WINDOW) {
		return;
	}
	add_window(plan, target);
	add_guess(plan, target);
}

void stack_plan_begin(struct stack_plan *plan, struct module_table *table,
		      const struct snapshot *snapshot, uintptr_t top, uintptr_t bytes)
{
	const uintptr_t sp = snapshot->sp;

	__builtin_memset(plan, 0, offsetof(struct stack_plan, parts));
	plan->table = table;
	plan->sp = sp;
	plan->top = top;
	plan->part_size = STACK_PLAN_LEAST_PART;
	for (bytes /= STACK_PLAN_LEAST_PART; bytes > STACK_PLAN_PARTS; bytes /= 2)
		plan->part_size *= 2;
	plan->most_parts = (unsigned)bytes;
	add_window(plan, sp);
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		stack_plan_follow(
			plan, (struct stack_word){ sp, snapshot->registers[__builtin_ctz(left)] });
	stack_plan_follow(plan, (struct stack_word){ sp, snapshot->pc });
	for (unsigned i = plan->most_parts / OUTER_RATIO; i; i--)
		add_window(plan, top - i * plan->part_size);
}

bool stack_plan_next(struct stack_plan *plan, uintptr_t *start, uintptr_t *end)
{
	/* Guesses get only what the plain leads leave. */
	while (plan->parts_taken == plan->part_count) {
		if (plan->guesses_taken == plan->guess_count)
			return false;
		add_window(plan, plan->guesses[plan->guesses_taken++]);
	}

	const uintptr_t low = plan->parts[plan->parts_taken++] & -plan->part_size;

	*start = low > plan->sp ? low : plan->sp;
	*end = plan->top - low > plan->part_size ? low + plan->part_size : plan->top;
	return true;
}

/* Shell's sort, which needs no memory. */
void stack_plan_sort(struct stack_words words)
{
	for (size_t gap = words.count; gap > 1;) {
		gap = gap * 3 / 8 | 1;
		for (size_t i = gap; i < words.count; i++) {
			const struct stack_word word = words.at[i];
			size_t at = i;

			for (; at >= gap && words.at[at - gap].address > word.address; at -= gap)
				words.at[at] = words.at[at - gap];
			words.at[at] = word;
		}
	}
}
