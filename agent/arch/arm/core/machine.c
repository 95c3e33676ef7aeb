#include "core/machine.h"

#include <asm/unistd.h>
#include <signal.h>

#include "core/sys.h"
#include "shared/instructions.h"

#define CPSR_THUMB 0x20
#define PAGE_FAULT 14
#define FAULT_IS_WRITE (1u << 11)
#define FAULT_IS_FETCH (1u << 31)

void machine_read_context(const void *context, struct snapshot *snapshot)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	/* Unlike memcpy, this lets the compiler use ldm. */
	typedef struct __attribute__((may_alias)) {
		board_word words[MACHINE_REGISTERS];
	} registers;

	*(registers *)snapshot->registers = *(const registers *)&saved->arm_r0;
	snapshot->known = ((1u << MACHINE_REGISTERS) - 1) & ~(1u << MACHINE_SP);
	snapshot->pc = saved->arm_pc;
	snapshot->sp = saved->arm_sp;
	snapshot->flags = saved->arm_cpsr & CPSR_THUMB ? SAMPLE_THUMB : 0;
	snapshot->condition = saved->arm_cpsr >> 28;
	snapshot->vector_bytes = 0;
}

/* An arm64 kernel sets no trap number, and qemu-user sets neither field. */
enum access_way machine_fault_way(const void *context)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	if (saved->error_code & FAULT_IS_WRITE)
		return ACCESS_WRITE;
	/* Processors before ARMv6 do not report a write. */
	return __ARM_ARCH >= 6 && saved->trap_no == PAGE_FAULT &&
			       !(saved->error_code & FAULT_IS_FETCH)
		       ? ACCESS_READ
		       : ACCESS_READ_OR_WRITE;
}

static bool is_svc(uintptr_t at, uintptr_t size)
{
	return size == 2 ? little16((const uint8_t *)at) == 0xdf00
			 : little32((const uint8_t *)at) << 4 == 0xf0000000;
}

uint32_t machine_system_call(const struct snapshot *snapshot)
{
	const uintptr_t number = snapshot->registers[7];
	const bool thumb = snapshot->flags & SAMPLE_THUMB;

	if ((number & ~(uintptr_t)__ARM_NR_BASE) >= MACHINE_SYSTEM_CALLS)
		return 0;
	for (uintptr_t back = 0, size = thumb ? 2 : 4; back <= size; back += size) {
		const uintptr_t at = snapshot->pc - back;

		if ((!back || snapshot->pc % SYS_PAGE == 0) && !sys_readable(at))
			break;
		if (is_svc(at, size))
			return number + 1;
	}
	return 0;
}

bool machine_just_unblocked(const void *context)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
	const uintptr_t size = saved->arm_cpsr & CPSR_THUMB ? 2 : 4, at = saved->arm_pc - size;

	return saved->arm_r7 == __NR_rt_sigprocmask && saved->arm_r0 == 0 && sys_readable(at) &&
	       is_svc(at, size);
}

uintptr_t machine_fifth_argument(const void *context)
{
	return ((const ucontext_t *)context)->uc_mcontext.arm_r4;
}

bool machine_starts_sigreturn(uint32_t instruction)
{
	return instruction == (0xe3a07000 | __NR_sigreturn);
}
