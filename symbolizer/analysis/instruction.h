/* An instruction of any processor, reduced to what it does to the stack and to the flow of control.
 * Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_REGISTERS 32
/* Stands in for a register that an instruction set lacks. Its value is never known. */
#define NO_REGISTER MAX_REGISTERS
#define BIT(number) (1u << (number))

/* The conditions below this come in pairs of opposites, which differ in bit 0. */
#define CONDITION_ALWAYS 14

enum operation {
	OP_OTHER, /* Only writes `clobbers`. */
	OP_INVALID,
	OP_TRAP,
	OP_NOP,     /* Also any other padding between functions. */
	OP_IF_THEN, /* Makes the next few instructions conditional. */
	OP_SYSCALL,
	OP_COMPARE, /* Compares rn with imm. */

	OP_CONSTANT,     /* rd = imm */
	OP_ADDRESS,      /* rd = imm, which was computed from the pc */
	OP_MOVE_TOP,     /* rd = rn, with imm in bits 16 to 31 */
	OP_ADD,          /* rd = rn + imm */
	OP_ADD_REGISTER, /* rd = rn + rm */
	OP_SUB_REGISTER, /* rd = rn - rm */
	OP_ADD_VECTORS,  /* rd = rn + imm eighths of a scalable vector */
	OP_AND,          /* rd = rn & imm */
	OP_SHIFT_LEFT,   /* rd = rn << imm */

	/* These access `width` bytes at rn + imm, or at imm if rn is the pc, and then add
	 * `writeback` to rn. The registers of `list` take a word each, the lowest first. */
	OP_LOAD,
	OP_STORE,

	OP_BRANCH,        /* To imm, which has its mode bit. */
	OP_CALL,          /* To imm, which has its mode bit. */
	OP_CALL_REGISTER, /* To rm. */

	OP_JUMP_REGISTER,  /* To rm. A return is one of these. */
	OP_JUMP_LOADED,    /* To a word of the table at rn. */
	OP_JUMP_COMPUTED,  /* To rn, changed by some arithmetic. */
	OP_JUMP_BY_OFFSET, /* By entry rm, of `width` bytes, of the table that follows. */
};

struct instruction {
	uint8_t operation, size, condition;
	uint8_t rd, rn, rm;
	bool is_return;          /* The encoding says that this OP_JUMP_REGISTER is a return. */
	bool is_tail_call;       /* Its register is one that compilers use for tail calls. */
	bool reversed;           /* `list` has two registers, and the higher comes first. */
	uint32_t list, clobbers; /* A bit for each register. */
	uint32_t width;
	int32_t writeback;
	uint64_t imm; /* A word. Sums wrap at the instruction set's word size. */
};

static inline bool is_arithmetic(const struct instruction *instruction)
{
	return instruction->operation >= OP_CONSTANT && instruction->operation <= OP_SHIFT_LEFT;
}

/* A bit for each register that gets a result. That leaves out a base which is written back. */
static inline uint32_t registers_written(const struct instruction *instruction)
{
	return instruction->clobbers | (is_arithmetic(instruction) ? BIT(instruction->rd) : 0) |
	       (instruction->operation == OP_LOAD ? instruction->list : 0);
}

static inline bool is_indirect_jump(const struct instruction *instruction)
{
	return instruction->operation >= OP_JUMP_REGISTER;
}

static inline bool is_conditional(const struct instruction *instruction)
{
	return instruction->condition < CONDITION_ALWAYS;
}

/* Whether it loads or stores register `number`, which may be NO_REGISTER. */
static inline bool transfers(const struct instruction *instruction, unsigned number)
{
	return (uint64_t)instruction->list >> number & 1;
}
