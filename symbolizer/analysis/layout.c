#include "analysis/layout.h"

static int32_t stack_offset(struct value value)
{
	return value.kind == VALUE_STACK ? value.number : LAYOUT_UNKNOWN;
}

/* Where the entry value of register `number` is. A slot is preferred, as a loop may go on to change
 * the register. But after a reload, this path may meet one that never used the slot. */
static inline int32_t find_entry_value(const struct abstract_state *state,
				       const struct instruction_set *isa, int number)
{
	int holder = number;

	if (state->saved & BIT(number) &&
	    !(state->restored & isa->callee_saved & BIT(number) &&
	      value_is_entry(state->registers[number], (unsigned)number)))
		return state->slots[number];
	do {
		struct value value = state->registers[holder];

		if (value.kind == VALUE_ENTRY && value.number == number)
			return LAYOUT_IN_REGISTER(holder);
		if (++holder == isa->register_count)
			holder = 0;
	} while (holder != number);
	return LAYOUT_UNKNOWN;
}

static void find_other_base(const struct abstract_state *state, const struct instruction_set *isa,
			    struct frame_layout *layout)
{
	for (int i = isa->register_count; i-- && layout->other_offset == LAYOUT_UNKNOWN;) {
		if (i != isa->link_register && i != isa->pc) {
			layout->other_register = i;
			layout->other_offset = stack_offset(state->registers[i]);
		}
	}
}

static bool has_record(const struct abstract_state *state, const struct instruction_set *isa)
{
	const unsigned fp = isa->frame_pointers[0], link = isa->link_register;
	const struct value value = state->registers[fp];

	return value.kind == VALUE_RECORD ||
	       (value.kind == VALUE_STACK && state->saved & BIT(fp) && state->saved & BIT(link) &&
		state->slots[fp] == value.number &&
		state->slots[link] == value.number + isa->word_size);
}

struct frame_layout state_layout(const struct abstract_state *state,
				 const struct instruction_set *isa)
{
	const struct value sp = state->registers[isa->sp];
	const bool has_anchor = sp.kind == VALUE_MOVED && state->anchor >= sp.number;
	const uint32_t copies = state_return_copies(state, isa);
	const int32_t copy = copies ? LAYOUT_IN_REGISTER(__builtin_ctz(copies)) : LAYOUT_UNKNOWN;
	struct frame_layout layout = {
		.sp = stack_offset(state->registers[isa->sp]),
		.frame_pointers = { stack_offset(state->registers[isa->frame_pointers[0]]),
				    stack_offset(state->registers[isa->frame_pointers[1]]) },
		.other_offset = LAYOUT_UNKNOWN,
		/* Thumb-1 pops it into a low register. Other paths here have made calls. */
		.return_address = copies && state->popped
					  ? copy
					  : find_entry_value(state, isa, isa->link_register),
		.saved_sp = state->saved & BIT(isa->sp) ? state->slots[isa->sp] : 0,
		.anchor = has_anchor ? state->anchor - sp.number : LAYOUT_UNKNOWN,
		.anchor_target = has_anchor ? state->anchor_target : 0,
		.return_copy = copy,
		.stretch = state->stretch,
		.cloned = state->cloned,
		.has_record = has_record(state, isa),
	};
	int32_t *place = layout.callee_saved;

	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		*place++ = find_entry_value(state, isa, __builtin_ctz(left));
	if (layout.sp == LAYOUT_UNKNOWN && layout.frame_pointers[0] == LAYOUT_UNKNOWN &&
	    layout.frame_pointers[1] == LAYOUT_UNKNOWN)
		find_other_base(state, isa, &layout);
	return layout;
}

bool state_has_no_frame(const struct abstract_state *state, const struct instruction_set *isa)
{
	if (stack_offset(state->registers[isa->sp]))
		return false;

	const struct frame_layout layout = state_layout(state, isa);

	return layout_is_empty(&layout, isa);
}

static bool is_in_layouts(struct value value)
{
	return BIT(value.kind) &
	       (BIT(VALUE_ENTRY) | BIT(VALUE_STACK) | BIT(VALUE_MOVED) | BIT(VALUE_RECORD));
}

/* Such values come only from others of those kinds, so it is enough that none is read or written.
 */
bool state_keeps_layout(const struct abstract_state *state, const struct instruction_set *isa,
			const struct instruction *instruction)
{
	const enum operation operation = instruction->operation;
	const bool is_transfer = operation == OP_LOAD || operation == OP_STORE;
	bool touches = operation == OP_SYSCALL || operation > OP_BRANCH ||
		       state->registers[isa->sp].kind != VALUE_STACK ||
		       is_in_layouts(state->registers[isa->pc]);

	if (is_transfer || is_arithmetic(instruction))
		touches |= is_in_layouts(state->registers[instruction->rn]) ||
			   is_in_layouts(state->registers[instruction->rm]);
	for (uint32_t left = registers_written(instruction); left; left &= left - 1)
		touches |= is_in_layouts(state->registers[__builtin_ctz(left)]);
	return !touches;
}
