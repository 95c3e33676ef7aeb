/* For the processors that code analysis can decode. */
#include "syscalls/listing.h"

#include "shared/instructions.h"

/* ARM's old ABI has the number in the instruction, and not in the register. */
static bool has_own_number(const struct instruction_set *isa, const uint8_t *bytes, size_t size)
{
	return isa->mode_bit && (size == 2 ? bytes[0] : little32(bytes) & 0xffffff);
}

static enum step_kind kind_of(const struct instruction_set *isa,
			      const struct instruction *instruction)
{
	const unsigned number = isa->syscall_number_register;
	const bool has_base =
		instruction->operation == OP_LOAD || instruction->operation == OP_STORE;

	if (instruction->operation == OP_SYSCALL)
		return STEP_SYSCALL;
	if (instruction->operation == OP_BRANCH)
		return is_conditional(instruction) ? STEP_HARMLESS : STEP_UNKNOWN;
	if (is_arithmetic(instruction) && instruction->rd == number)
		return instruction->operation == OP_CONSTANT && !is_conditional(instruction)
			       ? STEP_NUMBER
			       : STEP_UNKNOWN;
	if (instruction->operation > OP_BRANCH || instruction->operation == OP_INVALID ||
	    instruction->operation == OP_TRAP || instruction->clobbers & BIT(number) ||
	    (has_base && instruction->rn == number && instruction->writeback) ||
	    (instruction->operation == OP_LOAD &&
	     (transfers(instruction, number) || transfers(instruction, isa->pc))))
		return STEP_UNKNOWN;
	return STEP_HARMLESS;
}

static uint16_t flags_for(const struct instruction_set *isa, const struct instruction *instruction)
{
	unsigned holds = 0;

	if (instruction->operation != OP_SYSCALL || !is_conditional(instruction))
		return STEP_ANY_FLAGS;
	for (unsigned flags = 0; flags < 16; flags++)
		holds |= (unsigned)isa->condition_holds(instruction->condition, flags) << flags;
	return (uint16_t)holds;
}

void listing_add(step_list *steps, const struct elf_file *file, struct span span,
		 const struct instruction_set *isa, bool thumb)
{
	const uint64_t unit = thumb ? 2 : 4;
	uint8_t block = 0;

	for (uint64_t at = (span.start + unit - 1) & -unit; at < span.end;) {
		const struct cursor in = elf_cursor_at(file, at);
		const uint8_t *bytes = elf_bytes_at(file, at, unit);

		if (!bytes)
			return;

		struct instruction instruction =
			isa->decode(bytes, cursor_remaining(&in), at | thumb);

		if (isa->apply_if_then)
			isa->apply_if_then(&block, &instruction);

		struct code_step *step = PUSH(*steps);

		*step = (struct code_step){ .start = at,
					    .end = at + MAX(instruction.size, unit),
					    .number = (uint32_t)instruction.imm,
					    .runs_with = flags_for(isa, &instruction),
					    .kind = kind_of(isa, &instruction) };
		if (instruction.operation == OP_BRANCH || instruction.operation == OP_CALL)
			step->target = without_mode(isa, instruction.imm);
		if (step->kind == STEP_SYSCALL && has_own_number(isa, bytes, unit))
			step->kind = STEP_UNKNOWN;
		at = step->end;
	}
}
