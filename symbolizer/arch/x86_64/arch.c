/* x86-64, and as much of 32-bit x86 as names the addresses in a gperftools profile. */
#include "arch/x86_64/analysis.h"
#include "arch/x86_64/decode.h"
#include "arch/x86_64/reach.h"
#include "arch/x86_64/references.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/shared/x86_call.h"
#include "syscalls/site.h"

#define ENDBR64 0xfa1e0ff3
#define LONGEST_PADDING 64
#define LONGEST_EPILOGUE 64

static uint64_t plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (elf_instruction_at(file, start) == ENDBR64 ? 4 : 0);

	at += (elf_instruction_at(file, at) & 0xff) == 0xf2;
	if (start % 8 || (elf_instruction_at(file, at) & 0xffff) != 0x25ff)
		return 0;
	*slot = at + 6 + (uint64_t)(int32_t)elf_instruction_at(file, at + 2);
	/* A lazy stub goes on with a push and a jump. */
	return (elf_instruction_at(file, at + 6) & 0xff) == 0x68 ? 16 : at + 6 - start;
}

/* Assembly can run on, through padding, into the next function. */
static bool add_next_function(struct code *code, uint64_t end, exit_list *exits)
{
	struct span next;

	for (uint64_t at = end; at < end + LONGEST_PADDING; at++) {
		if (module_function_span(code->module, at, &next)) {
			*PUSH(*exits) = (struct code_exit){ at, end };
			return true;
		}
	}
	return false;
}

static bool add_exits(struct code *code, uint64_t target, exit_list *exits)
{
	struct x86_instruction instruction;
	bool runs_on = true;
	struct span span;

	if (!module_function_span(code->module, target, &span))
		return false;
	for (uint64_t at = span.start; at < span.end; at = instruction.next) {
		if (!x86_decode(module_binary(code->module), at, &instruction))
			return false;

		const enum x86_flow flow = instruction.flow;

		if ((flow == X86_JUMP || flow == X86_BRANCH) &&
		    (!instruction.target ||
		     instruction.target - span.start >= span.end - span.start))
			*PUSH(*exits) = (struct code_exit){ instruction.target, instruction.next };
		if (!instruction.is_padding)
			runs_on = flow == X86_ONWARD || flow == X86_BRANCH;
	}
	return !runs_on || add_next_function(code, span.end, exits);
}

/* Whether gcc's epilogue for a realigned stack has popped rbp. Only the lea that restores rsp, some
 * pops and the return are then left. */
static bool has_popped_bp(const struct elf_file *binary, uint64_t vaddr)
{
	struct x86_instruction instruction;

	for (uint64_t at = vaddr; at < vaddr + LONGEST_EPILOGUE; at = instruction.next) {
		if (!x86_decode(binary, at, &instruction) || instruction.effect == X86_POP_BP ||
		    instruction.effect == X86_LEAVE ||
		    (instruction.effect == X86_ADJUST && instruction.amount < 0))
			return false;
		if (instruction.flow != X86_ONWARD)
			return instruction.flow == X86_LEAVE_FUNCTION ||
			       instruction.flow == X86_JUMP;
	}
	return false;
}

static enum finding by_table(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const enum finding finding = method_cfi(code, query, rule);
	const struct elf_file *binary = module_binary(code->module);

	if (finding != FINDING_RULE)
		return finding;
	/* The CFA of longjmp and setcontext is their buffer, and not the caller's sp. */
	if (rule->registers[X86_RSP].place != PLACE_UNCHANGED)
		return FINDING_NONE;
	/* gcc's table goes on saying that rbp is saved where rbp points, which would skip a frame.
	 */
	if (rule->registers[X86_RBP].place == PLACE_SLOT && !rule->cfa_is_loaded && binary &&
	    has_popped_bp(binary, query->vaddr))
		for (unsigned number = 0; number < X86_RETURN; number++)
			if (rule->registers[number].place == PLACE_SLOT)
				rule->registers[number].place = PLACE_UNCHANGED;
	return finding;
}

/* A table is exact at every call. Between calls, that of hand-written code can be wrong. And
 * one that goes by rbp is of no use for a blocked thread, whose rbp is not known. */
static enum finding by_analysis(struct code *code, const struct query *query,
				struct frame_rule *rule)
{
	if (!query->interrupted && module_frame_rule(code->module, query->vaddr, rule) &&
	    (rule->cfa_register != X86_RBP || rule->cfa_is_loaded))
		return FINDING_NONE;
	return x86_analyse_frame(code, query, rule);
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
	.direct_call_size = 5,
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.map_signs = (const char *const[]){ "/ld-linux-x86-64.", "/ld-musl-x86_64.", "[vsyscall]",
					    NULL },
	.plt_stub = plt_stub,
	.call_before = x86_call_before,
	.reach = x86_reach,
	.passed_call = syscall_passed,
	.call_result = X86_RAX,
	.clone_stack = X86_RSI,
	.sp = X86_RSP,
	.pc = X86_RETURN,
	.preserved = X86_PRESERVED,
	.sigreturns = sigreturns,
	.signal_registers = signal_registers,
	.signal_register_count = COUNT_OF(signal_registers),
	.when_interrupted = { { METHOD_CFI, by_table }, { METHOD_ANALYSIS, by_analysis } },
	.at_calls = { { METHOD_CFI, by_table }, { METHOD_ANALYSIS, by_analysis } },
	.end_analysis = x86_end_analysis,
	.add_exits = add_exits,
	.list_references = x86_list_references,
};

const struct arch arch_x86_32 = {
	.name = "32-bit x86",
	.machine = EM_386,
	.word_size = 4,
	.ifunc_relocation = R_386_IRELATIVE,
	.call_before = x86_call_before,
};
