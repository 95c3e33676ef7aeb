#include "core/machine.h"

#include <asm/unistd.h>
#include <signal.h>

#include "core/sys.h"
#include "shared/instructions.h"

#define SVC 0xd4000001
#define SVE_RECORD 0x53564501
#define EXTRA_RECORD 0x45585401
#define FAULT_RECORD 0x45535201
#define SVE_IS_STREAMING 1
#define DATA_ABORT 0x24 /* A class of syndrome. */
#define FAULT_IS_WRITE 0x40

/* One of the records that the kernel puts after the general registers. Older headers lack them. */
struct context_record {
	uint32_t magic, size;
	union {
		struct {
			uint16_t vector_bytes, flags;
		} sve;
		uint64_t syndrome;
		const struct context_record *extra; /* Where the list goes on. */
	};
};

/* The record that ends the list, of size 0, if there is no such record. */
static const struct context_record *find_record(const mcontext_t *saved, uint32_t magic)
{
	const struct context_record *record = (const void *)saved->__reserved;

	while (record->size && record->magic != magic)
		record = record->magic == EXTRA_RECORD
				 ? record->extra
				 : (const void *)((const char *)record + record->size);
	return record;
}

static uint32_t vector_bytes_of(const mcontext_t *saved)
{
	const struct context_record *record = find_record(saved, SVE_RECORD);

	/* In streaming mode it has another length than the one that the callers' frames used. */
	return record->size && !(record->sve.flags & SVE_IS_STREAMING) ? record->sve.vector_bytes
								       : 0;
}

void machine_read_context(const void *context, struct snapshot *snapshot)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	__builtin_memcpy(snapshot->registers, saved->regs, MACHINE_REGISTERS * sizeof(board_word));
	snapshot->known = (1u << MACHINE_REGISTERS) - 1;
	snapshot->pc = saved->pc;
	snapshot->sp = saved->sp;
	snapshot->flags = 0;
	snapshot->condition = (uint32_t)saved->pstate >> 28;
	snapshot->vector_bytes = vector_bytes_of(saved);
}

enum access_way machine_fault_way(const void *context)
{
	const struct context_record *record =
		find_record(&((const ucontext_t *)context)->uc_mcontext, FAULT_RECORD);

	if (!record->size || (uint32_t)record->syndrome >> 26 != DATA_ABORT)
		return ACCESS_READ_OR_WRITE;
	return record->syndrome & FAULT_IS_WRITE ? ACCESS_WRITE : ACCESS_READ;
}

static bool is_svc(uintptr_t at)
{
	return little32((const uint8_t *)at) == SVC;
}

uint32_t machine_system_call(const struct snapshot *snapshot)
{
	const uintptr_t number = snapshot->registers[8];

	for (uintptr_t back = 0; back <= 4 && number < MACHINE_SYSTEM_CALLS; back += 4) {
		const uintptr_t at = snapshot->pc - back;

		if ((!back || snapshot->pc % SYS_PAGE == 0) && !sys_readable(at))
			break;
		if (is_svc(at))
			return (uint32_t)number + 1;
	}
	return 0;
}

bool machine_just_unblocked(const void *context)
{
	const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;

	return saved->regs[8] == __NR_rt_sigprocmask && saved->regs[0] == 0 &&
	       sys_readable(saved->pc - 4) && is_svc(saved->pc - 4);
}

uintptr_t machine_fifth_argument(const void *context)
{
	return ((const ucontext_t *)context)->uc_mcontext.regs[4];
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
