/* x86-64, and as much of 32-bit x86 as names the addresses in a gperftools profile. */
#include "arch/x86_64/frames.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/shared/x86_call.h"

#define LONGEST_PADDING 64

static uint64_t plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (elf_instruction_at(file, start) == X86_ENDBR64 ? 4 : 0);

	at += (elf_instruction_at(file, at) & 0xff) == 0xf2;
	if (start % 8 || (elf_instruction_at(file, at) & 0xffff) != 0x25ff)
		return 0;
	*slot = at + 6 + (uint64_t)(int32_t)elf_instruction_at(file, at + 2);
	/* A lazy stub goes on with a push and a jump. */
	return (elf_instruction_at(file, at + 6) & 0xff) == 0x68 ? 16 : at + 6 - start;
}

/* Where a jump that started at `at` would lead, or 0 if those bytes are none. */
static uint64_t jump_target(const uint8_t *at, size_t left, uint64_t vaddr)
{
	if (left >= 2 && (at[0] == 0xeb || at[0] >> 4 == 7)) /* jmp or jcc, short */
		return vaddr + 2 + (uint64_t)(int8_t)at[1];
	if (left >= 5 && at[0] == 0xe9) /* jmp */
		return vaddr + 5 + (uint64_t)(int32_t)little32(at + 1);
	if (left >= 6 && at[0] == 0x0f && at[1] >> 4 == 8) /* jcc */
		return vaddr + 6 + (uint64_t)(int32_t)little32(at + 2);
	return 0;
}

/* By ret, jmp, or a call that does not return. Assembly can run on into the next function. */
static bool ends_for_good(const uint8_t *end, size_t size)
{
	return end[-1] == 0xc3 || (size >= 2 && end[-2] == 0xeb) ||
	       (size >= 5 && (end[-5] == 0xe9 || end[-5] == 0xe8));
}

/* Every byte is taken for the start of an instruction, which finds all exits and some more. */
static bool add_exits(struct code *code, uint64_t target, address_list *exits)
{
	const struct elf_file *binary = module_binary(code->module);
	struct span span, next;

	if (!module_function_span(code->module, target, &span))
		return false;

	const size_t size = (size_t)(span.end - span.start);
	const uint8_t *bytes = elf_bytes_at(binary, span.start, size);

	if (!bytes || !size)
		return false;
	for (size_t i = 0; i < size; i++) {
		const uint64_t exit = jump_target(bytes + i, size - i, span.start + i);

		if (i + 1 < size && bytes[i] == 0xff && (bytes[i + 1] >> 3 & 7) == 4) /* jmp * */
			return false;
		if (exit && exit - span.start >= size && elf_code_span(binary, exit))
			*PUSH(*exits) = exit;
	}
	if (ends_for_good(bytes + size, size))
		return true;
	for (uint64_t at = span.end; at < span.end + LONGEST_PADDING; at++) {
		if (module_function_span(code->module, at, &next)) {
			*PUSH(*exits) = at;
			return true;
		}
	}
	return false;
}

/* mov $__NR_rt_sigreturn, %rax; syscall. By then, sp points to a ucontext_t. */
static const struct sigreturn sigreturns[] = {
	{ 9, 7, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 40 },
	{ 0 },
};

static const uint8_t signal_registers[] = {
	8,       9,       10,      11,      12,      13,      14,      15,
	X86_RDI, X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP,
};

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.machine = EM_X86_64,
	.word_size = 8,
	.data_unit = 1,
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.map_signs = (const char *const[]){ "/ld-linux-x86-64.", "/ld-musl-x86_64.", "[vsyscall]",
					    NULL },
	.plt_stub = plt_stub,
	.call_before = x86_call_before,
	.sp = X86_RSP,
	.pc = X86_RETURN,
	.preserved = 1u << X86_RBX | 1u << X86_RBP | REGISTER_RANGE(12, 15),
	.sigreturns = sigreturns,
	.signal_registers = signal_registers,
	.signal_register_count = COUNT_OF(signal_registers),
	.when_interrupted = { { METHOD_CFI, method_cfi },
			      { METHOD_KNOWN_CODE, x86_by_known_code },
			      { METHOD_FRAME_POINTER, x86_by_frame_pointer } },
	.at_calls = { { METHOD_CFI, method_cfi }, { METHOD_FRAME_POINTER, x86_by_frame_pointer } },
	.add_exits = add_exits,
};

const struct arch arch_x86_32 = {
	.name = "32-bit x86",
	.machine = EM_386,
	.word_size = 4,
	.ifunc_relocation = R_386_IRELATIVE,
	.call_before = x86_call_before,
};
