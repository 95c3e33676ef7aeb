#include "core/machine.h"

#include <asm/unistd.h>
#include <signal.h>

#define CPSR_THUMB 0x20

void machine_read_context(const void *context, struct snapshot *snapshot)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	__builtin_memcpy(snapshot->registers, (const char *)saved + offsetof(mcontext_t, arm_r0),
			 MACHINE_REGISTERS * sizeof(board_word));
	snapshot->known = ((1u << MACHINE_REGISTERS) - 1) & ~(1u << MACHINE_SP);
	snapshot->pc = saved->arm_pc;
	snapshot->sp = saved->arm_sp;
	snapshot->flags = saved->arm_cpsr & CPSR_THUMB ? SAMPLE_THUMB : 0;
	snapshot->condition = saved->arm_cpsr >> 28;
}

bool machine_just_unblocked(const void *context)
{
	return ((const ucontext_t *)context)->uc_mcontext.arm_r7 == __NR_rt_sigprocmask;
}

bool machine_starts_sigreturn(uint32_t instruction)
{
	return instruction == (0xe3a07000 | __NR_sigreturn);
}
