/* ARM and aarch64. */
#include "recorder/family.h"

#define ARM_SP 13
#define ARM_PC 15
#define AARCH64_SP 31
#define AARCH64_PC 32

const struct family family = {
	.machine_32 = 40,
	.machine_64 = 183,
	.perf_masks = { (2ull << AARCH64_PC) - 1, (2u << ARM_PC) - 1 },
	.go_registers = { 10, 28 },
	.call_registers = { 7, 8 },
	.argument_registers = { 0, 1, 2, 3, 4, 5 },
	.perf_arguments = { 0, 1 },
	.signs_returns = true,
};

bool family_read_registers(struct user_state *user, const uint64_t *values, uint64_t mask)
{
	struct snapshot *snapshot = &user->snapshot;
	const bool is_wide = user->word_size == 8;
	const unsigned count = is_wide ? AARCH64_SP : ARM_PC;

	for (unsigned i = 0; i < count; i++)
		snapshot->registers[i] = values[i] & (is_wide ? UINT64_MAX : UINT32_MAX);
	snapshot->known = (1u << count) - 1 - (is_wide ? 0 : 1u << ARM_SP);
	snapshot->sp = is_wide ? values[AARCH64_SP] : (uint32_t)values[ARM_SP];
	/* Until 2020, arm64 kernels gave a 32-bit process's pc only in the 64-bit place. */
	snapshot->pc = values[mask >> AARCH64_PC ? AARCH64_PC : ARM_PC];
	snapshot->flags |= SAMPLE_NO_STATUS;
	return true;
}
