#include "core/machine.h"

#include <asm/unistd.h>
#include <signal.h>

void machine_read_context(const void *context, struct snapshot *snapshot)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	__builtin_memcpy(snapshot->registers, saved->regs, MACHINE_REGISTERS * sizeof(board_word));
	snapshot->known = (1u << MACHINE_REGISTERS) - 1;
	snapshot->pc = saved->pc;
	snapshot->sp = saved->sp;
	snapshot->flags = 0;
	snapshot->condition = (uint32_t)saved->pstate >> 28;
}

bool machine_just_unblocked(const void *context)
{
	return ((const ucontext_t *)context)->uc_mcontext.regs[8] == __NR_rt_sigprocmask;
}

bool machine_starts_sigreturn(uint32_t instruction)
{
	return instruction == (0xd2800008 | __NR_rt_sigreturn << 5);
}

uintptr_t machine_code_mask(void)
{
	register uintptr_t lr __asm__("x30") = ((uintptr_t)1 << 55) - 1;

	__asm__("hint #7" : "+r"(lr)); /* xpaclri, which does nothing before ARMv8.3. */
	return lr == ((uintptr_t)1 << 55) - 1 ? UINTPTR_MAX : lr;
}
