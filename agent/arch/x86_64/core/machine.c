#include "core/machine.h"

#include <signal.h>

#define PAGE_FAULT 14
#define FAULT_IS_WRITE 2

void machine_read_context(const void *context, struct snapshot *snapshot)
{
	static const uint8_t by_dwarf_number[MACHINE_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};
	const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;

	for (unsigned i = 0; i < MACHINE_REGISTERS; i++)
		snapshot->registers[i] = (board_word)saved[by_dwarf_number[i]];
	snapshot->known = ((1u << MACHINE_REGISTERS) - 1) & ~(1u << MACHINE_SP);
	snapshot->pc = (board_word)saved[REG_RIP];
	snapshot->sp = (board_word)saved[REG_RSP];
	snapshot->flags = 0;
	snapshot->condition = snapshot->vector_bytes = 0;
}

enum access_way machine_fault_way(const void *context)
{
	const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;

	if (saved[REG_TRAPNO] != PAGE_FAULT)
		return ACCESS_READ_OR_WRITE;
	return saved[REG_ERR] & FAULT_IS_WRITE ? ACCESS_WRITE : ACCESS_READ;
}

/* The number is in rax only when the kernel has stepped back to restart the call. The syscall
 * instruction leaves its own return address in rcx. */
uint32_t machine_system_call(const struct snapshot *snapshot)
{
	const uintptr_t rax = snapshot->registers[0], rcx = snapshot->registers[2];

	return rcx == snapshot->pc + 2 && rax < MACHINE_SYSTEM_CALLS ? (uint32_t)rax + 1 : 0;
}

/*
 * The result has overwritten the system call's number, so the call is recognised by its arguments.
 * The syscall instruction leaves its own return address in rcx.
 */
bool machine_just_unblocked(const void *context)
{
	const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
	const int how = (int)saved[REG_RDI];

	return saved[REG_RCX] == saved[REG_RIP] && saved[REG_RAX] == 0 &&
	       (how == SIG_UNBLOCK || how == SIG_SETMASK) && saved[REG_R10] == sizeof(uint64_t);
}

uintptr_t machine_fifth_argument(const void *context)
{
	return (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_R8];
}

/* A handler returns through libc's code, never the kernel's. */
bool machine_starts_sigreturn(uint32_t instruction)
{
	(void)instruction;
	return false;
}
