/* Follows the function's branches, and tracks the constants in its registers. Each instruction is
 * visited once, so every value is one that a single path through the code really computes.
 *
 * Not every address that the code computes is one that it uses. Compilers reach several objects
 * from one anchor, and compare pointers with the end of an array. So an address counts only when it
 * is passed to a function, returned or stored. */
#include "references/follow.h"

#define ADRP_PAGE 4096

enum origin {
	FROM_NOWHERE,
	FROM_CONSTANT, /* An immediate, which is too short to be an address. */
	FROM_WORD,     /* A literal, or two immediates. It may be an absolute address. */
	FROM_PC,
	FROM_SP, /* The number is the distance from sp at the function's entry. */
};

struct tracked {
	uint64_t number;
	uint8_t origin;
	uint8_t condition; /* Of the instruction that set it. */
	bool is_base;      /* It has served to reach some other address. */
};

struct path {
	uint64_t address; /* With its mode bit. */
	struct tracked registers[MAX_REGISTERS + 1];
	uint8_t if_then;
};

struct follower {
	struct code *code;
	const struct elf_file *file;
	const struct instruction_set *isa;
	uint32_t arguments;
	uint64_t start, furthest;
	struct references *found;
	VECTOR(struct path) waiting;
	struct map visited;
	bool has_switch;
};

static uint64_t wrap(const struct follower *follower, uint64_t number)
{
	return follower->isa->word_size == 4 ? (uint32_t)number : number;
}

static bool is_own(const struct follower *follower, uint64_t address)
{
	const uint64_t vaddr = without_mode(follower->isa, address);
	struct analysed analysed;

	return vaddr >= follower->start &&
	       code_analyse(follower->code, vaddr, mode_of(follower->file->arch, address),
			    &analysed) &&
	       analysed.function == follower->start && vaddr < analysed.limit;
}

static struct tracked read_register(const struct follower *follower, const struct path *path,
				    const struct instruction *instruction, unsigned number)
{
	const struct tracked value = path->registers[number];

	/* Only ARM can read the pc as a register. It is two instructions ahead. */
	if (number == follower->isa->pc && number != NO_REGISTER)
		return (struct tracked){ without_mode(follower->isa, path->address) +
						 (path->address & 1 ? 4 : 8),
					 FROM_PC, CONDITION_ALWAYS, false };
	/* The two instructions may never both run. */
	if (is_conditional(instruction) && value.condition < CONDITION_ALWAYS &&
	    value.condition != instruction->condition)
		return (struct tracked){ 0 };
	return value;
}

static void hand_on(struct follower *follower, const struct path *path,
		    const struct instruction *instruction, uint32_t registers)
{
	for (unsigned number = 0; number < follower->isa->register_count; number++) {
		const struct tracked value = read_register(follower, path, instruction, number);

		if (!(registers & BIT(number)) || value.is_base || number == follower->isa->pc)
			continue;
		if (value.origin == FROM_PC)
			*PUSH(follower->found->data) = value.number;
		else if (value.origin == FROM_WORD)
			references_add_number(follower->found, follower->file, value.number);
	}
}

static bool is_number(struct tracked value)
{
	return value.origin == FROM_CONSTANT || value.origin == FROM_WORD;
}

static struct tracked sum_of(struct tracked a, struct tracked b)
{
	const struct tracked address = is_number(a) ? b : a, offset = is_number(a) ? a : b;

	if (!is_number(offset) || is_number(address))
		return (struct tracked){ 0 };
	/* An address plus an immediate in a register is more often a loop's first round. */
	if (address.origin == FROM_PC && offset.origin != FROM_WORD)
		return (struct tracked){ 0 };
	return (struct tracked){ .number = a.number + b.number, .origin = address.origin };
}

static struct tracked compute(const struct follower *follower, struct path *path,
			      const struct instruction *instruction)
{
	const struct tracked rn = read_register(follower, path, instruction, instruction->rn);
	const struct tracked rm = read_register(follower, path, instruction, instruction->rm);
	const uint64_t imm = instruction->imm;

	switch (instruction->operation) {
	case OP_CONSTANT:
		return (struct tracked){ .number = imm, .origin = FROM_CONSTANT };
	case OP_ADDRESS:
		return (struct tracked){ .number = imm,
					 .origin = FROM_PC,
					 .is_base = imm % ADRP_PAGE == 0 };
	case OP_MOVE_TOP:
		return (struct tracked){ .number = (rn.number & 0xffff) | imm << 16,
					 .origin = rn.origin == FROM_CONSTANT ? FROM_WORD
									      : FROM_NOWHERE };
	case OP_ADD:
		path->registers[instruction->rn].is_base |= imm != 0;
		return (struct tracked){ .number = rn.number + imm,
					 .origin = rn.origin,
					 .is_base = rn.is_base && !imm };
	case OP_ADD_REGISTER:
		path->registers[instruction->rn].is_base = true;
		path->registers[instruction->rm].is_base = true;
		return sum_of(rn, rm);
	default:
		return (struct tracked){ 0 };
	}
}

static void set_register(const struct follower *follower, struct path *path,
			 const struct instruction *instruction, unsigned number,
			 struct tracked value)
{
	value.number = wrap(follower, value.number);
	value.condition = instruction->condition;
	if (number != NO_REGISTER)
		path->registers[number] = value;
}

static void forget(struct path *path, uint32_t registers)
{
	for (unsigned number = 0; number < MAX_REGISTERS; number++)
		if (registers & BIT(number))
			path->registers[number] = (struct tracked){ 0 };
}

static bool is_literal_load(const struct instruction_set *isa, const struct instruction *load)
{
	return load->operation == OP_LOAD && load->rn == isa->pc && load->rn != NO_REGISTER &&
	       load->width == isa->word_size && __builtin_popcount(load->list) == 1;
}

static void transfer(struct follower *follower, struct path *path,
		     const struct instruction *instruction)
{
	const struct instruction_set *isa = follower->isa;
	struct tracked *base = &path->registers[instruction->rn];

	/* What goes onto the stack may only be spilled. */
	if (instruction->operation == OP_STORE && instruction->rn != isa->sp)
		hand_on(follower, path, instruction, instruction->list);
	base->is_base = true;
	base->number = wrap(follower, base->number + (uint64_t)(int64_t)instruction->writeback);
	if (instruction->operation == OP_LOAD)
		forget(path, instruction->list);
	if (is_literal_load(isa, instruction)) {
		struct cursor in = elf_cursor_at(follower->file, instruction->imm);
		const struct tracked word = { .number = cursor_unsigned(&in, isa->word_size),
					      .origin = FROM_WORD };

		if (!in.bad)
			set_register(follower, path, instruction,
				     (unsigned)__builtin_ctz(instruction->list), word);
	}
}

static bool has_frame(const struct follower *follower, const struct path *path)
{
	const struct tracked *sp = &path->registers[follower->isa->sp];

	return sp->origin != FROM_SP || sp->number;
}

static void branch(struct follower *follower, const struct path *path,
		   const struct instruction *instruction)
{
	if (!is_own(follower, instruction->imm)) {
		*PUSH(follower->found->calls) = instruction->imm;
		/* One with a frame leads to a cold part of the function, which takes no arguments.
		 */
		if (!has_frame(follower, path))
			hand_on(follower, path, instruction, follower->arguments);
		return;
	}
	/* A jump with no frame may be a tail call, to a function that analysis has taken for a part
	 * of this one because nothing else calls it. */
	if (is_conditional(instruction) || has_frame(follower, path)) {
		struct path *taken = PUSH(follower->waiting);

		*taken = *path;
		taken->address = instruction->imm;
		taken->if_then = 0;
	}
}

static bool is_return(const struct instruction_set *isa, const struct instruction *instruction)
{
	return instruction->operation == OP_LOAD
		       ? transfers(instruction, isa->pc) && instruction->rn == isa->sp
		       : instruction->operation == OP_JUMP_REGISTER &&
				 instruction->rm == isa->link_register;
}

/* Returns false if the path does not go on to the next instruction. */
static bool execute(struct follower *follower, struct path *path,
		    const struct instruction *instruction)
{
	const struct instruction_set *isa = follower->isa;
	const unsigned operation = instruction->operation;

	if (is_return(isa, instruction)) {
		hand_on(follower, path, instruction, BIT(0));
		return is_conditional(instruction);
	}
	if (is_indirect_jump(instruction) ||
	    (operation == OP_LOAD && transfers(instruction, isa->pc))) {
		follower->has_switch = true;
		return is_conditional(instruction);
	}
	if (operation == OP_BRANCH) {
		branch(follower, path, instruction);
		return is_conditional(instruction);
	}
	if (operation == OP_CALL)
		*PUSH(follower->found->calls) = instruction->imm;
	if (operation == OP_CALL || operation == OP_CALL_REGISTER) {
		hand_on(follower, path, instruction, follower->arguments);
		forget(path, isa->caller_saved | BIT(isa->link_register));
	} else if (operation == OP_SYSCALL) {
		forget(path, BIT(isa->syscall_result_register));
	} else if (operation == OP_LOAD || operation == OP_STORE) {
		transfer(follower, path, instruction);
	} else if (is_arithmetic(instruction)) {
		const struct tracked result = compute(follower, path, instruction);

		set_register(follower, path, instruction, instruction->rd, result);
		if (result.origin == FROM_PC && !result.is_base)
			*PUSH(follower->found->computed) = wrap(follower, result.number);
	}
	forget(path, instruction->clobbers);
	return operation != OP_INVALID && operation != OP_TRAP;
}

static void follow_path(struct follower *follower, struct path path)
{
	const struct instruction_set *isa = follower->isa;

	while (follower->visited.count < REFERENCES_MAX_INSTRUCTIONS &&
	       is_own(follower, path.address) && !map_find(&follower->visited, path.address, 0)) {
		const struct bytes bytes =
			elf_cursor_at(follower->file, without_mode(isa, path.address)).bytes;

		if (bytes.size < isa->alignment)
			return;

		struct instruction instruction = isa->decode(bytes.data, bytes.size, path.address);

		map_slot(&follower->visited, path.address, 0)->number = instruction.size;
		follower->furthest = MAX(follower->furthest, path.address);
		if (isa->apply_if_then && (path.if_then || instruction.operation == OP_IF_THEN))
			isa->apply_if_then(&path.if_then, &instruction);
		if (!execute(follower, &path, &instruction))
			return;
		path.address += instruction.size;
	}
}

static void follow_from(struct follower *follower, struct path first)
{
	*PUSH(follower->waiting) = first;
	while (follower->waiting.count)
		follow_path(follower, follower->waiting.at[--follower->waiting.count]);
}

/* Only a table leads to the cases of a switch. Those that lie before an instruction which has been
 * reached are certainly the function's own. */
static void follow_cases(struct follower *follower, uint64_t entry)
{
	const uint64_t end = MIN(follower->furthest,
				 entry + REFERENCES_MAX_INSTRUCTIONS * follower->isa->word_size);

	for (uint64_t address = entry; address < end;) {
		if (!map_find(&follower->visited, address, 0))
			follow_from(follower, (struct path){ .address = address });
		address += MAX(map_get(&follower->visited, address, 0).number,
			       follower->isa->alignment);
	}
}

void references_follow(struct code *code, const struct instruction_set *isa, uint32_t arguments,
		       uint64_t start, struct references *found)
{
	struct follower follower = { .code = code,
				     .file = module_binary(code->module),
				     .isa = isa,
				     .arguments = arguments,
				     .start = start,
				     .found = found };
	struct analysed analysed;

	if (!code_analyse(code, start, MODE_UNKNOWN, &analysed))
		return;

	struct path entry = { .address = start | analysed.thumb };

	entry.registers[isa->sp] =
		(struct tracked){ .origin = FROM_SP, .condition = CONDITION_ALWAYS };
	follow_from(&follower, entry);
	if (follower.has_switch)
		follow_cases(&follower, entry.address);
	RELEASE(follower.waiting);
	map_deinit(&follower.visited);
}
