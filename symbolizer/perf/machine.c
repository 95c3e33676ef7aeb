#include "perf/machine.h"

#include <elf.h>
#include <fnmatch.h>
#include <string.h>

#include "base/arch.h"

enum {
	ARM_CALL = 7,
	ARM_SP = 13,
	ARM_PC = 15,
	ARM_REGISTERS = 15
};
enum {
	ARM64_CALL = 8,
	ARM64_LR = 30,
	ARM64_SP,
	ARM64_PC,
	ARM64_REGISTERS = 32,
	ARM64_VG = 46
};
enum {
	X86_AX = 0,
	X86_SP = 7,
	X86_PC,
	X86_R15 = 23
};
enum {
	ARM_EXECVE = 11,
	ARM_EXECVEAT = 387,
	ARM64_EXECVE = 221,
	ARM64_EXECVEAT = 281
};

#define X86_IN_CALL ((uint64_t)-38) /* The kernel keeps -ENOSYS in rax until a call returns. */
#define VECTOR_GRANULE 8

uint16_t perf_machine_called(const char *name)
{
	static const struct {
		const char *pattern;
		uint16_t machine;
	} names[] = {
		{ "aarch64", EM_AARCH64 }, { "arm64", EM_AARCH64 }, { "arm*", EM_ARM },
		{ "x86_64", EM_X86_64 },   { "i?86", EM_386 },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (fnmatch(names[i].pattern, name, 0) == 0)
			return names[i].machine;
	return 0;
}

static bool register_is(const struct perf_sample *sample, unsigned number, uint64_t value)
{
	uint64_t actual;

	return perf_sample_register(sample, number, &actual) && actual == value;
}

/* In user code, one of the registers is the sampled address. Its number tells the processor. */
uint16_t perf_machine_by_registers(const struct perf_sample *sample)
{
	const bool is_32_bit = sample->abi == PERF_ABI_32;

	if (sample->mode != PERF_MODE_USER || !sample->ip)
		return 0;
	if (register_is(sample, ARM64_PC, sample->ip))
		return EM_AARCH64;

	const bool is_arm = is_32_bit && register_is(sample, ARM_PC, sample->ip);
	const bool is_x86 = register_is(sample, X86_PC, sample->ip) &&
			    sample->event->register_mask >> X86_R15 == !is_32_bit;

	return is_arm == is_x86 ? 0 : is_arm ? EM_ARM : is_32_bit ? EM_386 : EM_X86_64;
}

/* Emulators and cross tools map the libraries of other processors, so only the kernel's own pages
 * are proof. */
uint16_t perf_machine_by_path(const char *path)
{
	return strcmp(path, "[sigpage]") == 0 ? EM_ARM
	       : *path == '['                 ? arch_machine_by_path(path)
					      : 0;
}

uint16_t perf_machine_of_process(uint16_t machine, uint8_t word_size)
{
	if (machine == EM_ARM || machine == EM_AARCH64)
		return word_size == 4 ? EM_ARM : EM_AARCH64;
	if (machine == EM_386 || machine == EM_X86_64)
		return word_size == 4 ? EM_386 : EM_X86_64;
	return 0;
}

/* `numbers` has perf's number for each of DWARF's, and is null where they are the same. */
static void copy_registers(const struct perf_sample *sample, const uint8_t *numbers, unsigned count,
			   struct snapshot *snapshot)
{
	for (unsigned i = 0; i < count; i++)
		if (perf_sample_register(sample, numbers ? numbers[i] : i, &snapshot->registers[i]))
			snapshot->known |= 1u << i;
}

bool perf_machine_registers(uint16_t machine, const struct perf_sample *sample,
			    struct snapshot *snapshot)
{
	static const uint8_t x86_64[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23 };
	uint64_t granules;

	switch (machine) {
	case EM_ARM:
		copy_registers(sample, NULL, ARM_REGISTERS, snapshot);
		/* Until 2020, an arm64 kernel gave a 32-bit task's pc only in its own place. */
		return perf_sample_register(sample, ARM_SP, &snapshot->sp) &&
		       (perf_sample_register(sample, ARM64_PC, &snapshot->pc) ||
			perf_sample_register(sample, ARM_PC, &snapshot->pc));
	case EM_AARCH64:
		copy_registers(sample, NULL, ARM64_REGISTERS, snapshot);
		if (perf_sample_register(sample, ARM64_VG, &granules))
			snapshot->vector_bytes = (uint32_t)(granules * VECTOR_GRANULE);
		return perf_sample_register(sample, ARM64_SP, &snapshot->sp) &&
		       perf_sample_register(sample, ARM64_PC, &snapshot->pc);
	case EM_X86_64:
		copy_registers(sample, x86_64, COUNT_OF(x86_64), snapshot);
		return perf_sample_register(sample, X86_SP, &snapshot->sp) &&
		       perf_sample_register(sample, X86_PC, &snapshot->pc);
	default:
		return false;
	}
}

uint64_t perf_machine_link(uint16_t machine, const struct perf_sample *sample)
{
	uint64_t link;

	return machine == EM_AARCH64 && perf_sample_register(sample, ARM64_LR, &link) ? link : 0;
}

/* A program can exec one of the other word size, so both numbers of a family count. */
bool perf_machine_may_exec(uint16_t machine, const struct perf_sample *sample)
{
	uint64_t narrow, wide;

	if (machine == EM_X86_64)
		return !perf_sample_register(sample, X86_AX, &wide) || wide == X86_IN_CALL;
	return (machine != EM_ARM && machine != EM_AARCH64) ||
	       !perf_sample_register(sample, ARM_CALL, &narrow) ||
	       !perf_sample_register(sample, ARM64_CALL, &wide) || narrow == ARM_EXECVE ||
	       narrow == ARM_EXECVEAT || wide == ARM64_EXECVE || wide == ARM64_EXECVEAT;
}
