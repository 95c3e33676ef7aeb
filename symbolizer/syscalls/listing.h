/* A stretch of code, reduced to what bears on its system calls. Addresses are link-time ones. */
#pragma once

#include "analysis/instruction_set.h"

enum step_kind {
	STEP_UNKNOWN, /* It may change the number's register, or never go on to the next step. */
	STEP_HARMLESS,
	STEP_NUMBER, /* It puts `number` in that register. */
	STEP_SYSCALL,
};

#define STEP_ANY_FLAGS 0xffff

/* One instruction. */
struct code_step {
	uint64_t start, end;
	uint64_t target; /* Where it branches to, or 0. */
	uint32_t number;
	uint16_t runs_with; /* A bit for each value of N, Z, C and V with which it takes effect. */
	enum step_kind kind;
};

typedef VECTOR(struct code_step) step_list;

/* Both add the instructions that start in `span`, decoding them one after the other. */
void listing_add(step_list *steps, const struct elf_file *file, struct span span,
		 const struct instruction_set *isa, bool thumb);
void listing_add_x86_64(step_list *steps, const struct elf_file *file, struct span span);
