/* All that code analysis knows of a processor. A directory of arch/ fills one in.
 * The stack must grow down, and a call must leave its return address in a register. */
#pragma once

#include "analysis/instruction.h"
#include "elf/file.h"

#define MAX_CALLEE_SAVED 12
#define FRAME_POINTERS 2

struct abstract_state;
struct code_range;
struct speculation;

#define BRANCH_SCAN_SIZE 2048u

/* An unconditional call or jump to a fixed address. */
struct direct_branch {
	uint32_t site, target; /* Offsets into a code range. The target has its mode bit. */
	bool is_call;
};

struct instruction_set {
	uint8_t word_size;
	/* A power of two. Each instruction is as long as this, or twice as long. */
	uint8_t alignment;
	/* 1 if bit 0 of a code address selects a second encoding, such as Thumb. Otherwise 0. */
	uint8_t mode_bit;

	uint8_t register_count;
	uint8_t sp, link_register;
	uint8_t pc; /* NO_REGISTER if it is not a general register. */
	/* The usual frame pointer of code whose mode bit is 0, and 1. NO_REGISTER if unused. */
	uint8_t frame_pointers[FRAME_POINTERS];
	/* A bit for each register. Neither set has sp, the link register or the pc. */
	uint32_t callee_saved, caller_saved;

	uint8_t syscall_number_register, syscall_result_register;
	uint16_t clone_syscalls[2]; /* The numbers of clone and clone3. */

	/* Decodes the instruction at `address`, which has its mode bit. `code` has `size` bytes, at
	 * least `alignment`. An instruction that needs more is OP_INVALID. */
	struct instruction (*decode)(const uint8_t *code, size_t size, uint64_t address);
	/* Finds what looks like a direct branch in the BRANCH_SCAN_SIZE bytes of `code` from offset
	 * `from`, and returns how many. `found` has room for one in each byte. A target may lie
	 * outside the range. */
	size_t (*scan_branches)(const struct code_range *code, uint32_t from,
				struct direct_branch *found);

	/* The remaining functions may be null. */

	/* Whether functions typically start with this instruction. */
	bool (*is_prologue)(const struct instruction *instruction);
	/* Gives `instruction` the condition that an earlier OP_IF_THEN put on it. It is called for
	 * each OP_IF_THEN, and for the instructions after it until it sets `*block` back to 0. */
	void (*apply_if_then)(uint8_t *block, struct instruction *instruction);
	/* Needed if instructions other than branches can be conditional. For `flags`, see struct
	 * query. */
	bool (*condition_holds)(unsigned condition, unsigned flags);
	/* Explores each case of the switch whose jump is at `address`, and marks its table as data.
	 * False if the jump has no table that it recognises. */
	bool (*explore_jump_table)(struct speculation *speculation, uint64_t address,
				   const struct instruction *jump,
				   const struct abstract_state *state);
	/* If `entry` is a linker's veneer, returns the address that it leads to. Otherwise returns
	 * 0. Both have their mode bits. */
	uint64_t (*veneer_target)(const struct elf_file *file, uint64_t entry);
	/* Corrects `state` if the function at `entry` is not entered by an ordinary call. */
	void (*adjust_entry_state)(const struct code_range *code, uint64_t entry,
				   struct abstract_state *state);
	/* Adds the addresses at which the processor's own tables say that a function starts, or a
	 * separate part of one. */
	void (*list_boundaries)(const struct elf_file *file, address_list *boundaries);
	/* Whether `vaddr` is in the PLT's first entry, which has no symbol. Stores its extent. */
	bool (*plt_head_at)(const struct elf_file *file, uint64_t vaddr, struct span *head);
};

/* The contiguous part of a file's code that is being analysed. */
struct code_range {
	const struct instruction_set *isa;
	const struct elf_file *file;
	const uint8_t *bytes;
	uint64_t start; /* `start` and `size` are multiples of the alignment. */
	uint32_t size;
};

static inline uint64_t without_mode(const struct instruction_set *isa, uint64_t address)
{
	return address & ~(uint64_t)isa->mode_bit;
}

static inline uint64_t align_down(const struct instruction_set *isa, uint64_t address)
{
	return address & -(uint64_t)isa->alignment;
}

static inline bool code_range_holds(const struct code_range *code, uint64_t address)
{
	return address - code->start < code->size;
}

/* `code` must hold `address`, whose mode bit selects the encoding. */
static inline struct instruction code_range_decode(const struct code_range *code, uint64_t address)
{
	size_t offset = (size_t)(align_down(code->isa, address) - code->start);

	return code->isa->decode(code->bytes + offset, code->size - offset, address);
}
