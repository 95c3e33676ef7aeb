#include "arch/arm/state.h"

#define SCRATCH (BIT(0) | BIT(1) | BIT(2) | BIT(3) | BIT(12))
#define SYSCALL_CLONE 120
#define SYSCALL_CLONE3 435

static const struct value unknown = { VALUE_UNKNOWN, 0 };

struct arm_state arm_state_at_entry(void)
{
	struct arm_state state = { .registers[ARM_SP] = { VALUE_STACK, 0 }, .compared = ARM_PC };

	for (unsigned i = 0; i < FRAME_KEPT; i++)
		state.registers[frame_kept_register(i)] =
			(struct value){ VALUE_ENTRY, frame_kept_register(i) };
	return state;
}

static void forget(struct arm_state *state, uint32_t registers)
{
	for (; registers; registers &= registers - 1)
		state->registers[__builtin_ctz(registers)] = unknown;
}

static struct value plus(struct value value, uint32_t amount)
{
	if (value.kind == VALUE_STACK || value.kind == VALUE_CONSTANT ||
	    value.kind == VALUE_ADDRESS)
		return (struct value){ value.kind, value.number + amount };
	return amount ? unknown : value;
}

static struct value value_in_slot(const struct arm_state *state, uint32_t offset)
{
	for (uint32_t left = state->saved; left; left &= left - 1) {
		uint32_t number = (uint32_t)__builtin_ctz(left);

		if (state->slots[number] == offset)
			return number == ARM_SP ? (struct value){ VALUE_STACK, 0 }
						: (struct value){ VALUE_ENTRY, number };
	}
	return unknown;
}

/* Forgets the entry values that were saved in the `size` bytes from `offset`. */
static void drop_slots(struct arm_state *state, uint32_t offset, uint32_t size)
{
	for (uint32_t left = state->saved; left; left &= left - 1)
		if (state->slots[__builtin_ctz(left)] - offset < size)
			state->saved &= (uint16_t) ~(left & -left);
}

static void store_value(struct arm_state *state, struct value value, uint32_t offset, bool pushed)
{
	/* The old APCS frame, and the C++ runtime's dump of all registers, push the entry's sp. */
	bool is_sp = pushed && value.kind == VALUE_STACK && !value.number;
	uint32_t number = is_sp ? ARM_SP : value.number;

	if ((is_sp || value.kind == VALUE_ENTRY) && (pushed || !(state->saved & BIT(number)))) {
		state->saved |= (uint16_t)BIT(number);
		state->slots[number] = offset;
	}
}

static struct value literal(const struct elf_file *file, uint32_t address)
{
	struct cursor in = elf_cursor_at(file, address);
	uint32_t number = (uint32_t)cursor_unsigned(&in, 4);

	return in.bad ? unknown : (struct value){ VALUE_CONSTANT, number };
}

static void apply_transfer(struct arm_state *state, const struct instruction *instruction,
			   const struct elf_file *file)
{
	struct value base = state->registers[instruction->rn];
	bool on_stack = base.kind == VALUE_STACK, load = instruction->operation == OP_LOAD;
	uint32_t offset = base.number + instruction->imm, step = instruction->reversed ? -4u : 4;

	if (on_stack && !load)
		drop_slots(state, offset, instruction->width);
	if (instruction->writeback)
		state->registers[instruction->rn] = plus(base, instruction->writeback);
	offset += instruction->reversed ? 4 : 0;
	for (uint32_t left = instruction->list; left; left &= left - 1, offset += step) {
		struct value *value = &state->registers[__builtin_ctz(left)];

		if (load && instruction->rn == ARM_PC)
			*value =
				instruction->width == 4 ? literal(file, instruction->imm) : unknown;
		else if (load)
			*value = on_stack ? value_in_slot(state, offset) : unknown;
		else if (on_stack)
			store_value(state, *value, offset,
				    instruction->writeback && instruction->list & BIT(ARM_LR));
	}
}

static struct value compute(const struct arm_state *state, const struct instruction *instruction)
{
	struct value left = state->registers[instruction->rn];
	struct value right = state->registers[instruction->rm];
	uint32_t imm = instruction->imm;

	switch (instruction->operation) {
	case OP_CONSTANT:
		return (struct value){ VALUE_CONSTANT, imm };
	case OP_ADDRESS:
		return (struct value){ VALUE_ADDRESS, imm };
	case OP_ADD:
		return plus(left, imm);
	case OP_ADD_REGISTER:
		if (left.kind == VALUE_CONSTANT && right.kind == VALUE_STACK)
			return plus(right, left.number);
		break;
	case OP_SUB_REGISTER:
		right.number = -right.number;
		break;
	case OP_MOVE_TOP:
		left.number = (left.number & 0xffff) | imm << 16;
		return left.kind == VALUE_CONSTANT ? left : unknown;
	default:
		left.number <<= imm;
		return left.kind == VALUE_CONSTANT ? left : unknown;
	}
	return right.kind == VALUE_CONSTANT &&
			       (left.kind == VALUE_CONSTANT || left.kind == VALUE_STACK)
		       ? plus(left, right.number)
		       : unknown;
}

/* A signal may overwrite whatever is below sp. */
static void follow_sp(struct arm_state *state, struct value before)
{
	struct value now = state->registers[ARM_SP];
	uint16_t saved = state->saved;

	if (now.kind != VALUE_STACK) {
		state->registers[ARM_SP] = unknown;
		state->variable = true;
	} else if (now.number != before.number || before.kind != VALUE_STACK) {
		drop_slots(state, now.number - INT32_MAX, INT32_MAX);
		state->unwound |= saved != state->saved;
	}
}

void arm_state_apply(struct arm_state *state, const struct instruction *instruction,
		     const struct elf_file *file)
{
	struct value sp = state->registers[ARM_SP], r7 = state->registers[7];

	state->registers[ARM_PC] = unknown;
	if (instruction->operation == OP_LOAD || instruction->operation == OP_STORE) {
		apply_transfer(state, instruction, file);
	} else if (instruction->operation >= OP_CONSTANT &&
		   instruction->operation <= OP_SHIFT_LEFT) {
		state->registers[instruction->rd] = compute(state, instruction);
		/* The register may be constant on this path alone. */
		state->variable |= instruction->rd == ARM_SP &&
				   (instruction->operation != OP_ADD || instruction->rn != ARM_SP);
		if (instruction->operation == OP_ADDRESS)
			state->table = instruction->imm;
	} else if (instruction->operation == OP_COMPARE) {
		state->compared = instruction->rn;
		state->bound = instruction->imm;
	} else if (instruction->operation == OP_SYSCALL) {
		state->registers[0] = unknown;
		state->cloned |= r7.kind == VALUE_CONSTANT &&
				 (r7.number == SYSCALL_CLONE || r7.number == SYSCALL_CLONE3);
	}
	forget(state, instruction->clobbers);
	follow_sp(state, sp);
}

void arm_state_call(struct arm_state *state)
{
	forget(state, SCRATCH);
	state->registers[ARM_LR] = (struct value){ VALUE_SPENT, 0 };
}

void arm_state_merge(struct arm_state *state, const struct arm_state *other)
{
	for (unsigned i = 0; i < 16; i++) {
		if (state->registers[i].kind != other->registers[i].kind ||
		    state->registers[i].number != other->registers[i].number)
			state->registers[i] = unknown;
		if (!(other->saved & BIT(i)) || state->slots[i] != other->slots[i])
			state->saved &= (uint16_t)~BIT(i);
	}
	state->variable |= other->variable;
}

void arm_state_generalize(struct arm_state *state)
{
	for (unsigned i = 0; i < 16; i++) {
		struct value value = state->registers[i];
		bool frame_pointer =
			value.kind == VALUE_STACK && (i == ARM_SP || i == 7 || i == 11);

		if (!frame_pointer &&
		    (value.kind != VALUE_ENTRY || state->saved & BIT(value.number)))
			state->registers[i] = unknown;
	}
	if (state->saved & BIT(ARM_LR))
		state->registers[ARM_LR] = (struct value){ VALUE_SPENT, 0 };
	state->compared = ARM_PC;
}

static int32_t stack_offset(struct value value)
{
	return value.kind == VALUE_STACK ? (int32_t)value.number : FRAME_UNKNOWN;
}

static int32_t place_of(const struct arm_state *state, uint32_t number)
{
	if (state->saved & BIT(number))
		return (int32_t)state->slots[number];
	for (uint32_t i = 0; i < 16; i++) {
		struct value value = state->registers[(number + i) % 16];

		if (value.kind == VALUE_ENTRY && value.number == number)
			return FRAME_IN_REGISTER((number + i) % 16);
	}
	return FRAME_UNKNOWN;
}

struct arm_frame arm_state_frame(const struct arm_state *state)
{
	struct arm_frame frame = { .sp = stack_offset(state->registers[ARM_SP]),
				   .r7 = stack_offset(state->registers[7]),
				   .r11 = stack_offset(state->registers[11]),
				   .saved_sp = state->saved & BIT(ARM_SP)
						       ? (int32_t)state->slots[ARM_SP]
						       : 0,
				   .cloned = state->cloned };

	for (unsigned i = 0; i < FRAME_KEPT; i++)
		frame.kept[i] = place_of(state, frame_kept_register(i));
	frame.spare_offset = FRAME_UNKNOWN;
	if (frame.sp != FRAME_UNKNOWN || frame.r7 != FRAME_UNKNOWN || frame.r11 != FRAME_UNKNOWN)
		return frame;
	for (frame.spare = ARM_SP; frame.spare && frame.spare_offset == FRAME_UNKNOWN;)
		frame.spare_offset = stack_offset(state->registers[--frame.spare]);
	return frame;
}

bool arm_frame_is_empty(const struct arm_frame *frame)
{
	return frame->sp == 0 && frame->kept[FRAME_RETURN] == FRAME_IN_REGISTER(ARM_LR);
}
