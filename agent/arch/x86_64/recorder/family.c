#include "recorder/family.h"

/* The places in a sample. r8 to r15 follow. */
enum {
	AX,
	BX,
	CX,
	DX,
	SI,
	DI,
	BP,
	SP,
	IP,
	R8
};

const struct family family = {
	.machine_32 = 3,
	.machine_64 = 62,
	.perf_masks = { 0xff01ff },
	.go_registers = { 0, 14 },
	.argument_registers = { 5, 4, 1, 10, 8, 9 },
	.perf_arguments = { DI, SI },
	.is_desktop = true,
};

bool family_read_registers(struct user_state *user, const uint64_t *values, uint64_t mask)
{
	static const uint8_t by_dwarf_number[] = { AX, DX, CX, BX, SI, DI, BP, SP };
	struct snapshot *snapshot = &user->snapshot;

	(void)mask;
	snapshot->pc = values[IP];
	snapshot->sp = values[SP];
	if (user->word_size == 4)
		return false;
	for (unsigned i = 0; i < 8; i++) {
		snapshot->registers[i] = values[by_dwarf_number[i]];
		snapshot->registers[8 + i] = values[R8 + i];
	}
	snapshot->known = 0xffff & ~(1u << MACHINE_SP);
	return true;
}
