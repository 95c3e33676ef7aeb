/* 64-bit ARM. */
#include <string.h>

#include "arch/aarch64/shared/aarch64_call.h"
#include "elf/stubs.h"
#include "unwind/methods.h"

#define AARCH64_LR 30
#define AARCH64_SP 31
#define AARCH64_PC 32

#define A64_BTI 0xd503245f
#define A64_AUTIA1716 0xd503219f
#define A64_BR_X17 0xd61f0220

static uint64_t plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (elf_instruction_at(file, start) == A64_BTI ? 4 : 0);
	uint32_t page = elf_instruction_at(file, at), load = elf_instruction_at(file, at + 4);
	uint64_t jump = at + (elf_instruction_at(file, at + 12) == A64_AUTIA1716 ? 16 : 12);

	/* adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; br x17 */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
	    elf_instruction_at(file, jump) != A64_BR_X17)
		return 0;

	int32_t pages = (int32_t)sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);

	*slot = (at & ~(uint64_t)0xfff) + (uint64_t)pages * 4096 +
		(uint64_t)(load >> 10 & 0xfff) * 8;
	return jump + 4 - start;
}

static bool add_exits(struct code *code, uint64_t target, address_list *exits)
{
	struct span span;
	const uint8_t *at = module_function_span(code->module, target, &span)
				    ? elf_bytes_at(module_binary(code->module), span.start,
						   span.end - span.start)
				    : NULL;

	if (!at)
		return false;
	for (uint64_t address = span.start; address + 4 <= span.end; address += 4, at += 4) {
		uint32_t word = little32(at), offset = 0;

		if ((word & 0xfefff000) == 0xd61f0000) /* br */
			return false;
		if (word >> 26 == 5) /* b */
			offset = sign_extend(word << 2, 28);
		else if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) /* b.cond, cbz */
			offset = sign_extend(word >> 5 << 2, 21);
		else if ((word >> 25 & 0x3f) == 0x1b) /* tbz */
			offset = sign_extend(word >> 5 << 2, 16);
		if (address + (uint64_t)(int32_t)offset - span.start >= span.end - span.start)
			*PUSH(*exits) = address + (uint64_t)(int32_t)offset;
	}
	return true;
}

/* The PLT's first entry pushes two registers, and then jumps as a stub does. */
static bool in_plt_head(const struct elf_file *binary, uint64_t vaddr, struct frame_rule *rule)
{
	const uint32_t push = 0xa9bf7bf0;
	struct plt_stub stub;

	/* The push itself may follow a bti. */
	for (uint64_t ahead = 0; ahead <= 8; ahead += 4) {
		const uint8_t *before = elf_plt_stub_at(binary, vaddr + ahead, &stub)
						? elf_bytes_at(binary, stub.start - 4, 4)
						: NULL;

		if (before && little32(before) == push) {
			rule->cfa_offset = ahead ? 0 : 16;
			return true;
		}
	}
	return false;
}

static bool calls_or_moves_sp(uint32_t word)
{
	const bool to_sp = (word & 31) == AARCH64_SP, from_sp = (word >> 5 & 31) == AARCH64_SP;

	return (word & 0xfc000000) == 0x94000000 ||              /* bl */
	       (word & 0xfe600000) == 0xd6200000 ||              /* blr */
	       ((word & 0x3f800000) == 0x11000000 && to_sp) ||   /* add or sub, immediate */
	       ((word & 0x3fe00000) == 0x0b200000 && to_sp) ||   /* add or sub, extended */
	       ((word & 0x3a800000) == 0x28800000 && from_sp) || /* A pair, with writeback */
	       ((word & 0x3b200400) == 0x38000400 && from_sp);   /* One, with writeback */
}

/* The arm64 vdso has no frame tables, but its clock functions have no frames either. */
static bool in_vdso_leaf(struct module *module, uint64_t vaddr)
{
	const struct elf_file *binary = module_binary(module);
	struct span span;

	if (strcmp(binary->path, "[vdso]") != 0 || !module_function_span(module, vaddr, &span))
		return false;
	for (uint64_t at = span.start; at < span.end; at += 4) {
		const uint8_t *bytes = elf_bytes_at(binary, at, 4);

		if (!bytes || calls_or_moves_sp(little32(bytes)))
			return false;
	}
	return true;
}

static enum finding by_known_code(struct code *code, const struct query *query,
				  struct frame_rule *rule)
{
	const struct elf_file *binary = module_binary(code->module);

	*rule = (struct frame_rule){ .cfa_register = AARCH64_SP, .return_register = AARCH64_LR };
	return binary && (is_in_plt_stub(code, query) || in_plt_head(binary, query->vaddr, rule) ||
			  in_vdso_leaf(code->module, query->vaddr))
		       ? FINDING_RULE
		       : FINDING_NONE;
}

/* mov x8, #__NR_rt_sigreturn; svc #0. The frame has a siginfo_t, and then a ucontext_t. */
static const struct sigreturn sigreturns[] = {
	{ 8, 4, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 128 + 184 },
	{ 0 },
};

static const uint8_t signal_registers[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					    22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.machine = EM_AARCH64,
	.word_size = 8,
	.data_unit = 4,
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.map_signs = (const char *const[]){ "/ld-linux-aarch64.", "/ld-musl-aarch64.",
					    "/aarch64-linux-gnu/", NULL },
	.plt_stub = plt_stub,
	.call_before = aarch64_call_before,
	.sp = AARCH64_SP,
	.pc = AARCH64_PC,
	.preserved = REGISTER_RANGE(19, 29),
	.sigreturns = sigreturns,
	.signal_registers = signal_registers,
	.signal_register_count = COUNT_OF(signal_registers),
	.when_interrupted = { { METHOD_KNOWN_CODE, by_known_code }, { METHOD_CFI, method_cfi } },
	.at_calls = { { METHOD_CFI, method_cfi } },
	.add_exits = add_exits,
};
