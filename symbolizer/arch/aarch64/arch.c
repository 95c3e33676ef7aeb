/* 64-bit ARM. */
#include "analysis/methods.h"
#include "arch/aarch64/instruction_set.h"
#include "arch/aarch64/plt.h"
#include "arch/aarch64/references.h"
#include "arch/aarch64/registers.h"
#include "arch/aarch64/shared/aarch64_call.h"
#include "syscalls/site.h"

/* glibc 2.36's table for its lazy binder leaves out what the PLT has pushed, so that the caller
 * would appear twice. */
static enum finding by_table(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = module_binary(code->module);
	const enum finding finding = method_cfi(code, query, rule);
	struct span span;

	return finding && binary && module_function_span(code->module, query->vaddr, &span) &&
			       aarch64_is_lazy_binder(binary, span.start)
		       ? FINDING_NONE
		       : finding;
}

static bool call_register(const struct elf_file *file, uint64_t vaddr, enum mode mode UNUSED,
			  unsigned *number)
{
	*number = elf_instruction_at(file, vaddr - 4) >> 5 & 31;
	return true;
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
	.direct_call_size = 4,
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.map_signs = (const char *const[]){ "/ld-linux-aarch64.", "/ld-musl-aarch64.",
					    "/aarch64-linux-gnu/", NULL },
	.plt_stub = aarch64_plt_stub,
	.call_before = aarch64_call_before,
	.call_register = call_register,
	.passed_call = syscall_passed,
	.call_result = 0,
	.clone_stack = 1,
	.sp = AARCH64_SP,
	.pc = AARCH64_PC,
	.link = AARCH64_LR,
	.preserved = REGISTER_RANGE(19, 29),
	.sigreturns = sigreturns,
	.signal_registers = signal_registers,
	.signal_register_count = COUNT_OF(signal_registers),
	/* As on ARM, analysis comes first at an interrupted instruction. clang's tables before
	 * version 15 describe neither prologues nor epilogues. */
	.when_interrupted = { { METHOD_KNOWN_CODE, method_plt_stub },
			      { METHOD_ANALYSIS, method_analysis },
			      { METHOD_CFI, by_table },
			      { METHOD_ANALYSIS, method_onward },
			      { METHOD_FRAME_POINTER, method_frame_pointer } },
	.at_calls = { { METHOD_CFI, by_table },
		      { METHOD_ANALYSIS, method_analysis },
		      { METHOD_ANALYSIS, method_onward },
		      { METHOD_FRAME_POINTER, method_frame_pointer } },
	.analyse = analyse_code,
	.end_analysis = end_code_analysis,
	.add_exits = analyse_exits,
	.instruction_set = &aarch64_instruction_set,
	.list_references = aarch64_list_references,
};
