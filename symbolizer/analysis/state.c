#include "analysis/state.h"

static const struct value unknown = { VALUE_UNKNOWN, 0 };
static const struct value stale_link = { VALUE_STALE_LINK, 0 };

void state_init(struct abstract_state *state, const struct instruction_set *isa)
{
	*state = (struct abstract_state){ .compared_register = isa->pc };
	state->registers[isa->sp] = (struct value){ VALUE_STACK, 0 };
	for (uint32_t left = isa->callee_saved | BIT(isa->link_register); left; left &= left - 1)
		state->registers[__builtin_ctz(left)] =
			(struct value){ VALUE_ENTRY, __builtin_ctz(left) };
}

static void forget(struct abstract_state *state, uint32_t registers)
{
	for (; registers; registers &= registers - 1)
		state->registers[__builtin_ctz(registers)] = unknown;
}

static struct value value_of(const struct instruction_set *isa, uint32_t kind, uint64_t word)
{
	bool fits = isa->word_size == 4 || word == (uint64_t)(int32_t)word;

	return fits ? (struct value){ kind, (int32_t)word } : unknown;
}

static struct value plus(const struct instruction_set *isa, struct value value, uint64_t amount)
{
	if (value.kind == VALUE_STACK || value.kind == VALUE_CONSTANT ||
	    value.kind == VALUE_ADDRESS)
		return value_of(isa, value.kind, (uint64_t)value.number + amount);
	return amount ? unknown : value;
}

static struct value value_in_slot(const struct abstract_state *state,
				  const struct instruction_set *isa, int32_t offset)
{
	for (uint32_t left = state->saved; left; left &= left - 1) {
		int number = __builtin_ctz(left);

		if (state->slots[number] == offset)
			return number == isa->sp ? (struct value){ VALUE_STACK, 0 }
						 : (struct value){ VALUE_ENTRY, number };
	}
	return unknown;
}

/* Forgets the entry values that were saved in the `size` bytes from `offset`. */
static void drop_slots(struct abstract_state *state, int32_t offset, uint32_t size)
{
	for (uint32_t left = state->saved; left; left &= left - 1)
		if ((uint32_t)(state->slots[__builtin_ctz(left)] - offset) < size)
			state->saved &= ~(left & -left);
}

/* The first slot that a register is saved in counts, unless a prologue's push saves it again. */
static void store_value(struct abstract_state *state, const struct instruction_set *isa,
			struct value value, int32_t offset, bool in_prologue)
{
	/* ARM's old APCS frames save the entry's sp too, as does the C++ runtime's unwinder. */
	bool is_sp = in_prologue && value.kind == VALUE_STACK && !value.number;
	int32_t number = is_sp ? isa->sp : value.number;

	if ((is_sp || value.kind == VALUE_ENTRY) &&
	    (in_prologue || !(state->saved & BIT(number)))) {
		state->saved |= BIT(number);
		state->slots[number] = offset;
	}
}

static struct value literal(const struct code_range *code, const struct instruction *load)
{
	if (load->width != code->isa->word_size)
		return unknown;

	struct cursor in = elf_cursor_at(code->file, load->imm);
	uint64_t word = cursor_unsigned(&in, load->width);

	return in.bad ? unknown : value_of(code->isa, VALUE_CONSTANT, word);
}

static void apply_transfer(struct abstract_state *state, const struct code_range *code,
			   const struct instruction *instruction)
{
	const struct instruction_set *isa = code->isa;
	struct value base = state->registers[instruction->rn];
	bool on_stack = base.kind == VALUE_STACK, load = instruction->operation == OP_LOAD;
	int32_t offset = base.number + (int32_t)instruction->imm, step = isa->word_size;

	if (on_stack && !load)
		drop_slots(state, offset, instruction->width);
	if (instruction->writeback)
		state->registers[instruction->rn] =
			plus(isa, base, (uint64_t)instruction->writeback);
	if (instruction->reversed) {
		offset += step;
		step = -step;
	}
	for (uint32_t left = instruction->list; left; left &= left - 1, offset += step) {
		struct value *value = &state->registers[__builtin_ctz(left)];

		if (load && instruction->rn == isa->pc)
			*value = literal(code, instruction);
		else if (load)
			*value = on_stack ? value_in_slot(state, isa, offset) : unknown;
		else if (on_stack)
			store_value(state, isa, *value, offset,
				    instruction->writeback &&
					    transfers(instruction, isa->link_register));
	}
}

static struct value compute(const struct abstract_state *state, const struct code_range *code,
			    const struct instruction *instruction)
{
	const struct instruction_set *isa = code->isa;
	struct value left = state->registers[instruction->rn];
	struct value right = state->registers[instruction->rm];
	uint64_t imm = instruction->imm, a = (uint64_t)left.number, b = (uint64_t)right.number;
	bool is_constant = left.kind == VALUE_CONSTANT;
	bool can_add = right.kind == VALUE_CONSTANT && (is_constant || left.kind == VALUE_STACK);

	switch (instruction->operation) {
	case OP_CONSTANT:
		return value_of(isa, VALUE_CONSTANT, imm);
	case OP_ADDRESS:
		return value_of(isa, VALUE_ADDRESS, imm - code->start);
	case OP_ADD:
		return plus(isa, left, imm);
	case OP_ADD_REGISTER:
		if (is_constant && right.kind == VALUE_STACK)
			return plus(isa, right, a);
		return can_add ? plus(isa, left, b) : unknown;
	case OP_SUB_REGISTER:
		return can_add ? plus(isa, left, -b) : unknown;
	case OP_MOVE_TOP:
		return is_constant ? value_of(isa, VALUE_CONSTANT, (a & ~0xffff0000ull) | imm << 16)
				   : unknown;
	default: /* OP_SHIFT_LEFT */
		return is_constant ? value_of(isa, VALUE_CONSTANT, a << imm) : unknown;
	}
}

static void apply_syscall(struct abstract_state *state, const struct instruction_set *isa)
{
	struct value number = state->registers[isa->syscall_number_register];

	state->registers[isa->syscall_result_register] = unknown;
	for (size_t i = 0; i < COUNT_OF(isa->clone_syscalls); i++)
		state->cloned |=
			number.kind == VALUE_CONSTANT && number.number == isa->clone_syscalls[i];
}

static void follow_sp(struct abstract_state *state, struct value *sp, struct value before)
{
	uint32_t saved = state->saved;

	if (sp->kind != VALUE_STACK) {
		*sp = unknown;
		state->dynamic_sp = true;
	} else if (sp->number != before.number || before.kind != VALUE_STACK) {
		/* A signal may overwrite whatever is below sp. */
		drop_slots(state, sp->number - INT32_MAX, INT32_MAX);
		state->popped |= saved != state->saved;
	}
}

void state_apply(struct abstract_state *state, const struct code_range *code,
		 const struct instruction *instruction)
{
	const struct instruction_set *isa = code->isa;
	struct value *sp = &state->registers[isa->sp], sp_before = *sp;

	state->registers[isa->pc] = unknown;
	if (instruction->operation == OP_LOAD || instruction->operation == OP_STORE) {
		apply_transfer(state, code, instruction);
	} else if (is_arithmetic(instruction)) {
		state->registers[instruction->rd] = compute(state, code, instruction);
		/* Even if the result is known here, it may differ on another path. */
		state->dynamic_sp |=
			instruction->rd == isa->sp &&
			(instruction->operation != OP_ADD || instruction->rn != isa->sp);
		if (instruction->operation == OP_ADDRESS)
			state->last_address = instruction->imm;
	} else if (instruction->operation == OP_COMPARE) {
		state->compared_register = instruction->rn;
		state->compared_with = (uint32_t)instruction->imm;
	} else if (instruction->operation == OP_SYSCALL) {
		apply_syscall(state, isa);
	}
	forget(state, instruction->clobbers);
	follow_sp(state, sp, sp_before);
}

void state_apply_call(struct abstract_state *state, const struct instruction_set *isa)
{
	forget(state, isa->caller_saved);
	state->registers[isa->link_register] = stale_link;
}

void state_merge(struct abstract_state *state, const struct instruction_set *isa,
		 const struct abstract_state *other)
{
	for (unsigned i = 0; i < isa->register_count; i++) {
		if (state->registers[i].kind != other->registers[i].kind ||
		    state->registers[i].number != other->registers[i].number)
			state->registers[i] = unknown;
		if (!(other->saved & BIT(i)) || state->slots[i] != other->slots[i])
			state->saved &= ~BIT(i);
	}
	state->dynamic_sp |= other->dynamic_sp;
}

void state_generalize(struct abstract_state *state, const struct instruction_set *isa)
{
	for (unsigned i = 0; i < isa->register_count; i++) {
		struct value value = state->registers[i];
		bool locates_frame =
			value.kind == VALUE_STACK && (i == isa->sp || i == isa->frame_pointers[0] ||
						      i == isa->frame_pointers[1]);
		bool is_only_copy =
			value.kind == VALUE_ENTRY && !(state->saved & BIT(value.number));

		if (!locates_frame && !is_only_copy)
			state->registers[i] = unknown;
	}
	if (state->saved & BIT(isa->link_register))
		state->registers[isa->link_register] = stale_link;
	state->compared_register = isa->pc;
}

static int32_t stack_offset(struct value value)
{
	return value.kind == VALUE_STACK ? value.number : LAYOUT_UNKNOWN;
}

/* Where the entry value of register `number` is. A slot is preferred, and then that register. */
static inline int32_t find_entry_value(const struct abstract_state *state,
				       const struct instruction_set *isa, int number)
{
	int holder = number;

	if (state->saved & BIT(number))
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

struct frame_layout state_layout(const struct abstract_state *state,
				 const struct instruction_set *isa)
{
	struct frame_layout layout = {
		.sp = stack_offset(state->registers[isa->sp]),
		.frame_pointers = { stack_offset(state->registers[isa->frame_pointers[0]]),
				    stack_offset(state->registers[isa->frame_pointers[1]]) },
		.other_offset = LAYOUT_UNKNOWN,
		.return_address = find_entry_value(state, isa, isa->link_register),
		.saved_sp = state->saved & BIT(isa->sp) ? state->slots[isa->sp] : 0,
		.cloned = state->cloned,
	};
	int32_t *place = layout.callee_saved;

	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		*place++ = find_entry_value(state, isa, __builtin_ctz(left));
	if (layout.sp == LAYOUT_UNKNOWN && layout.frame_pointers[0] == LAYOUT_UNKNOWN &&
	    layout.frame_pointers[1] == LAYOUT_UNKNOWN)
		find_other_base(state, isa, &layout);
	return layout;
}
