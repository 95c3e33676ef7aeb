#include "analysis/state.h"

#include "dwarf/stretch.h"

#define LARGEST_SLACK_MASK 63

static const struct value unknown = { VALUE_UNKNOWN, 0 };

void state_init(struct abstract_state *state, const struct instruction_set *isa)
{
	*state = (struct abstract_state){ .compared_register = isa->pc,
					  .anchor = LAYOUT_UNKNOWN,
					  .record = LAYOUT_UNKNOWN };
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
	    value.kind == VALUE_ADDRESS || value.kind == VALUE_MOVED || value.kind == VALUE_SLACK)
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
		state->restored &= ~BIT(number);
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

static struct value load_value(struct abstract_state *state, const struct instruction_set *isa,
			       unsigned number, uint32_t base_kind, int32_t offset)
{
	if (base_kind == VALUE_STACK) {
		const struct value value = value_in_slot(state, isa, offset);

		state->restored |= value_is_entry(value, number) ? BIT(number) : 0;
		return value;
	}
	if (base_kind == VALUE_MOVED && offset == state->anchor)
		return (struct value){ VALUE_STACK, state->anchor_target };
	return unknown;
}

static bool transfers_record(const struct instruction_set *isa,
			     const struct instruction *instruction)
{
	return instruction->list == (BIT(isa->frame_pointers[0]) | BIT(isa->link_register)) &&
	       !instruction->reversed;
}

/* A frame record can lie where the CFA is out of reach, as below a scalable vector. */
static void follow_record(struct abstract_state *state, const struct instruction_set *isa,
			  const struct instruction *instruction, struct value base,
			  struct value frame_pointer)
{
	const unsigned fp = isa->frame_pointers[0], link = isa->link_register;

	if (base.kind != VALUE_MOVED || !transfers_record(isa, instruction))
		return;
	if (instruction->operation == OP_STORE) {
		if (value_is_entry(frame_pointer, fp) &&
		    value_is_entry(state->registers[link], link))
			state->record = base.number + (int32_t)instruction->imm;
	} else if (frame_pointer.kind == VALUE_RECORD) {
		state->registers[fp] = (struct value){ VALUE_ENTRY, (int32_t)fp };
		state->registers[link] = (struct value){ VALUE_ENTRY, (int32_t)link };
	}
}

static void apply_transfer(struct abstract_state *state, const struct code_range *code,
			   const struct instruction *instruction)
{
	const struct instruction_set *isa = code->isa;
	const struct value base = state->registers[instruction->rn];
	const struct value frame_pointer = state->registers[isa->frame_pointers[0]];
	bool on_stack = base.kind == VALUE_STACK, load = instruction->operation == OP_LOAD;
	int32_t offset = base.number + (int32_t)instruction->imm, step = isa->word_size;

	if (on_stack && !load)
		drop_slots(state, offset, instruction->width);
	if (base.kind == VALUE_MOVED && !load &&
	    (uint32_t)(state->anchor - offset) < instruction->width)
		state->anchor = LAYOUT_UNKNOWN;
	if (instruction->writeback)
		state->registers[instruction->rn] =
			plus(isa, base, (uint64_t)instruction->writeback);
	if (instruction->reversed) {
		offset += step;
		step = -step;
	}
	for (uint32_t left = instruction->list; left; left &= left - 1, offset += step) {
		const unsigned number = (unsigned)__builtin_ctz(left);
		struct value *value = &state->registers[number];

		if (load && instruction->rn == isa->pc) {
			*value = literal(code, instruction);
		} else if (load) {
			*value = load_value(state, isa, number, base.kind, offset);
		} else if (on_stack) {
			store_value(state, isa, *value, offset,
				    instruction->writeback &&
					    transfers(instruction, isa->link_register));
		} else if (base.kind == VALUE_MOVED && value->kind == VALUE_STACK &&
			   state->anchor == LAYOUT_UNKNOWN) {
			state->anchor = offset;
			state->anchor_target = value->number;
		}
	}
	follow_record(state, isa, instruction, base, frame_pointer);
}

/* Adds `count` of the amount that `stretch` names, and `bytes`. A frame can have only one such. */
static struct value stretched(struct abstract_state *state, const struct instruction_set *isa,
			      struct value base, uint8_t stretch, int64_t count, int64_t bytes)
{
	if (base.kind != VALUE_STACK || (state->stretch && state->stretch != stretch))
		return unknown;
	state->stretch = stretch;
	return plus(isa, base, (uint64_t)(count * STRETCH + bytes));
}

/* Assembly aligns sp by subtracting its low bits, and later adds them again. */
static struct value take_slack(struct abstract_state *state, struct value address, uint64_t mask)
{
	if (address.kind != VALUE_STACK || state->slack_mask || mask > LARGEST_SLACK_MASK ||
	    !mask || mask & (mask + 1))
		return unknown;
	state->slack_mask = (uint8_t)mask;
	return (struct value){ VALUE_SLACK, 0 };
}

static struct value compute(struct abstract_state *state, const struct code_range *code,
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
	case OP_ADD_VECTORS:
		return stretched(state, isa, left, STRETCH_BY_VECTOR, (int64_t)imm, 0);
	case OP_AND:
		return take_slack(state, left, imm);
	case OP_ADD_REGISTER:
		if (right.kind == VALUE_SLACK)
			return stretched(state, isa, left, state->slack_mask, 1, right.number);
		if (is_constant && right.kind == VALUE_STACK)
			return plus(isa, right, a);
		return can_add ? plus(isa, left, b) : unknown;
	case OP_SUB_REGISTER:
		if (right.kind == VALUE_SLACK)
			return stretched(state, isa, left, state->slack_mask, -1,
					 -(int64_t)right.number);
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

/* Makes the present sp the origin of every VALUE_MOVED. */
static void rebase(struct abstract_state *state, const struct instruction_set *isa)
{
	for (unsigned i = 0; i < isa->register_count; i++)
		if (state->registers[i].kind == VALUE_MOVED)
			state->registers[i] = unknown;
	state->registers[isa->sp] = (struct value){ VALUE_MOVED, 0 };
	state->anchor = state->record = LAYOUT_UNKNOWN;
	state->dynamic_sp = true;
}

static void follow_sp(struct abstract_state *state, const struct instruction_set *isa,
		      struct value before)
{
	struct value *sp = &state->registers[isa->sp];
	struct value *frame_pointer = &state->registers[isa->frame_pointers[0]];
	uint32_t saved = state->saved;

	if (sp->kind == VALUE_MOVED) {
		if (frame_pointer->kind == VALUE_MOVED && frame_pointer->number == state->record)
			*frame_pointer = (struct value){ VALUE_RECORD, 0 };
	} else if (sp->kind != VALUE_STACK) {
		rebase(state, isa);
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
	const struct value sp_before = state->registers[isa->sp];

	state->registers[isa->pc] = unknown;
	if (instruction->operation == OP_LOAD || instruction->operation == OP_STORE) {
		apply_transfer(state, code, instruction);
	} else if (is_arithmetic(instruction)) {
		state->registers[instruction->rd] = compute(state, code, instruction);
		/* Even if the result is known here, it may differ on another path. */
		state->dynamic_sp |=
			instruction->rd == isa->sp && ((instruction->operation != OP_ADD &&
							instruction->operation != OP_ADD_VECTORS) ||
						       instruction->rn != isa->sp);
		if (instruction->operation == OP_ADDRESS)
			state->last_address = instruction->imm;
	} else if (instruction->operation == OP_COMPARE) {
		state->compared_register = instruction->rn;
		state->compared_with = (uint32_t)instruction->imm;
	} else if (instruction->operation == OP_SYSCALL) {
		apply_syscall(state, isa);
	}
	forget(state, instruction->clobbers);
	follow_sp(state, isa, sp_before);
}

uint32_t state_return_copies(const struct abstract_state *state, const struct instruction_set *isa)
{
	uint32_t copies = 0;

	if (state->saved & BIT(isa->link_register))
		return 0;
	for (uint32_t left = isa->callee_saved | isa->caller_saved; left; left &= left - 1)
		if (value_is_return_address(state->registers[__builtin_ctz(left)], isa))
			copies |= left & -left;
	return copies & isa->callee_saved ? copies & isa->callee_saved : copies;
}

bool state_keeps_return_address(const struct abstract_state *state,
				const struct instruction_set *isa)
{
	return state->saved & BIT(isa->link_register) || state_return_copies(state, isa) ||
	       state->registers[isa->frame_pointers[0]].kind == VALUE_RECORD;
}

void state_apply_call(struct abstract_state *state, const struct instruction_set *isa)
{
	forget(state, isa->caller_saved & ~state_return_copies(state, isa));
	state->registers[isa->link_register] = (struct value){ VALUE_STALE_LINK, 1 };
}

void state_merge(struct abstract_state *state, const struct instruction_set *isa,
		 const struct abstract_state *other)
{
	for (unsigned i = 0; i < isa->register_count; i++) {
		struct value *value = &state->registers[i];

		if (value->kind == VALUE_STALE_LINK && other->registers[i].kind == VALUE_STALE_LINK)
			value->number &= other->registers[i].number;
		else if (value->kind != other->registers[i].kind ||
			 value->number != other->registers[i].number)
			*value = unknown;
		if (!(other->saved & BIT(i)) || state->slots[i] != other->slots[i])
			state->saved &= ~BIT(i);
	}
	state->restored &= other->restored;
	state->stretch = MAX(state->stretch, other->stretch);
	if (state->anchor != other->anchor || state->anchor_target != other->anchor_target)
		state->anchor = LAYOUT_UNKNOWN;
	state->dynamic_sp |= other->dynamic_sp;
}

void state_generalize(struct abstract_state *state, const struct instruction_set *isa)
{
	for (unsigned i = 0; i < isa->register_count; i++) {
		struct value value = state->registers[i];
		bool locates_frame = value.kind == VALUE_RECORD || i == isa->sp ||
				     (value.kind == VALUE_STACK &&
				      (i == isa->frame_pointers[0] || i == isa->frame_pointers[1]));
		bool is_only_copy =
			value.kind == VALUE_ENTRY && !(state->saved & BIT(value.number));

		if (!locates_frame && !is_only_copy)
			state->registers[i] = unknown;
	}
	if (state->saved & BIT(isa->link_register))
		state->registers[isa->link_register] = (struct value){ VALUE_STALE_LINK, 0 };
	state->compared_register = isa->pc;
}
