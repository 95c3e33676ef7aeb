/* Decodes x86-64 instructions, as far as their lengths, their flow and their effect on the stack.
 */
#pragma once

#include "elf/file.h"

enum x86_flow {
	X86_ONWARD,
	X86_BRANCH, /* To the target, or onward. */
	X86_JUMP,
	X86_CALL,
	X86_LEAVE_FUNCTION, /* ret */
	X86_STOP,
};

enum x86_effect {
	X86_NO_EFFECT,
	X86_ADJUST,     /* rsp += amount */
	X86_SP_FROM_BP, /* rsp = rbp + amount */
	X86_BP_FROM_SP, /* rbp = rsp + amount */
	X86_PUSH_BP,
	X86_POP_BP,
	X86_LEAVE,
	X86_CLOBBER_SP,
	X86_CLOBBER_BP,
};

struct x86_instruction {
	uint64_t next;   /* The address after it. */
	uint64_t target; /* 0 for an indirect jump or call. */
	uint64_t slot; /* The word that such a one goes through, if its address is fixed. Else 0. */
	int64_t amount;
	enum x86_flow flow;
	enum x86_effect effect;
	bool is_padding;
};

/* False outside the file's code, and for bytes that are no instruction. Of writes to rsp and rbp,
 * only those with a one-byte opcode are seen. Compilers use no others to manage a frame. */
bool x86_decode(const struct elf_file *file, uint64_t vaddr, struct x86_instruction *out);
