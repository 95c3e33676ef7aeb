/* 32-bit ARM, with Thumb. */
#include "analysis/methods.h"
#include "arch/arm/instruction_set.h"
#include "arch/arm/methods.h"
#include "arch/arm/plt.h"
#include "arch/arm/references.h"
#include "arch/arm/registers.h"
#include "arch/arm/shared/arm_call.h"
#include "syscalls/site.h"

/* The offset of r0 in the kernel's signal frame. rt_sigreturn's frame starts with a siginfo_t. */
#define PLAIN_FRAME 32
#define FRAME_WITH_INFO (128 + PLAIN_FRAME)

static enum call_kind call_before(const uint8_t *code, uint64_t return_address, uint64_t *target)
{
	uint32_t narrow = 0;
	enum call_kind kind = arm_call_before(code, (uint32_t)return_address, &narrow);

	*target = narrow;
	return kind;
}

/* Thumb's blx, and ARM's blx or the bx that follows `mov lr, pc`. */
static bool call_register(const struct elf_file *file, uint64_t vaddr, enum mode mode,
			  unsigned *number)
{
	const uint32_t last = elf_instruction_at(file, vaddr - 4);

	*number = (mode == MODE_THUMB ? last >> 19 : last) & 15;
	return mode == MODE_THUMB || (last & 0x0fffffd0) == 0x012fff10;
}

/* A thread's first floating-point instruction after a switch traps, so that the kernel can load its
 * registers. Only vpush and vpop matter here. */
static uint8_t pending_instruction(const struct elf_file *file, uint64_t vaddr, enum mode mode)
{
	const uint32_t bytes = elf_instruction_at(file, vaddr - 4);
	const uint32_t word = (mode == MODE_THUMB ? bytes << 16 | bytes >> 16 : bytes) & 0x0fbf0e00;

	return word == 0x0d2d0a00 || word == 0x0cbd0a00 ? 4 : 0;
}

/* sigreturn is system call 119, and rt_sigreturn is 173. */
static const struct sigreturn sigreturns[] = {
	{ 8, 4, "\x77\x70\xa0\xe3\x00\x00\x00\xef", PLAIN_FRAME },     /* mov r7, #119; svc 0 */
	{ 8, 4, "\x77\x70\xa0\xe3\x77\x00\x90\xef", PLAIN_FRAME },     /* With the old ABI's svc */
	{ 6, 4, "\x4f\xf0\x77\x07\x00\xdf", PLAIN_FRAME },             /* mov.w r7, #119; svc 0 */
	{ 4, 2, "\x77\x27\x00\xdf", PLAIN_FRAME },                     /* movs r7, #119; svc 0 */
	{ 8, 4, "\xad\x70\xa0\xe3\x00\x00\x00\xef", FRAME_WITH_INFO }, /* mov r7, #173; svc 0 */
	{ 8, 4, "\xad\x70\xa0\xe3\xad\x00\x90\xef", FRAME_WITH_INFO }, /* With the old ABI's svc */
	{ 6, 4, "\x4f\xf0\xad\x07\x00\xdf", FRAME_WITH_INFO },         /* mov.w r7, #173; svc 0 */
	{ 4, 2, "\xad\x27\x00\xdf", FRAME_WITH_INFO },                 /* movs r7, #173; svc 0 */
	{ 0 },
};

static const uint8_t signal_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };

const struct arch arch_arm = {
	.name = "32-bit ARM",
	.machine = EM_ARM,
	.word_size = 4,
	.thumb_bit = 1,
	.data_unit = 4,
	.direct_call_size = 4,
	.ifunc_relocation = R_ARM_IRELATIVE,
	.map_signs = (const char *const[]){ "/ld-linux-armhf.", "/ld-linux.so.3", "/ld-musl-arm",
					    "[vectors]", NULL },
	.plt_stub = arm_plt_stub,
	.call_before = call_before,
	.call_register = call_register,
	.passed_call = syscall_passed,
	.pending_instruction = pending_instruction,
	.call_result = 0,
	.clone_stack = 1,
	.sp = ARM_SP,
	.pc = ARM_PC,
	.link = ARM_LR,
	.preserved = REGISTER_RANGE(4, 11),
	.sigreturns = sigreturns,
	.signal_registers = signal_registers,
	.signal_register_count = COUNT_OF(signal_registers),
	/* Frame tables are exact at calls, but not at every instruction: clang omits epilogues,
	 * and hand-written code often has incomplete tables. So at an interrupted instruction,
	 * analysis comes first. */
	.when_interrupted = { { METHOD_KNOWN_CODE, method_plt_stub },
			      { METHOD_ANALYSIS, method_analysis },
			      { METHOD_CFI, method_cfi },
			      { METHOD_ANALYSIS, method_onward },
			      { METHOD_FRAME_POINTER, method_frame_pointer } },
	.at_calls = { { METHOD_CFI, method_cfi },
		      { METHOD_EXIDX, arm_by_exidx },
		      { METHOD_ANALYSIS, method_analysis },
		      { METHOD_ANALYSIS, method_onward },
		      { METHOD_FRAME_POINTER, method_frame_pointer } },
	.vectors_rule = arm_vectors_rule,
	.analyse = analyse_code,
	.end_analysis = end_code_analysis,
	.add_exits = analyse_exits,
	.instruction_set = &arm_instruction_set,
	.list_references = arm_list_references,
};
