#include "arch/aarch64/instruction_set.h"

#include "analysis/state.h"
#include "arch/aarch64/decode.h"
#include "arch/aarch64/jump_tables.h"
#include "arch/aarch64/plt.h"

#define SYSCALL_CLONE 220
#define SYSCALL_CLONE3 435

static struct instruction decode(const uint8_t *code, size_t size UNUSED, uint64_t address)
{
	return a64_decode(little32(code), address);
}

static size_t scan_branches(const struct code_range *code, uint32_t from,
			    struct direct_branch *found)
{
	const uint32_t end = MIN(from + BRANCH_SCAN_SIZE, code->size);
	size_t count = 0;

	for (uint32_t at = from; at < end; at += 4) {
		const uint32_t word = little32(code->bytes + at);

		found[count] = (struct direct_branch){
			at, at + (uint32_t)a64_signed_field(word, 0, 26) * 4, word >> 31
		};
		count += a64_field(word, 26, 5) == 5; /* b, bl */
	}
	return count;
}

static bool lowers_sp(const struct instruction *instruction)
{
	return instruction->rn == AARCH64_SP &&
	       (instruction->writeback < 0 ||
		(instruction->operation == OP_ADD && instruction->rd == AARCH64_SP &&
		 (int64_t)instruction->imm < 0));
}

/* The PLT has pushed x16 and x30 before it jumps to the lazy binder. */
static void adjust_for_lazy_binder(const struct code_range *code, uint64_t entry,
				   struct abstract_state *state)
{
	const struct instruction push = a64_decode(A64_PUSH_X16_LR, 0);

	if (aarch64_is_lazy_binder(code->file, entry))
		state_apply(state, code, &push);
}

const struct instruction_set aarch64_instruction_set = {
	.word_size = 8,
	.alignment = 4,
	.register_count = 32,
	.sp = AARCH64_SP,
	.link_register = AARCH64_LR,
	.pc = NO_REGISTER,
	.frame_pointers = { AARCH64_FP, NO_REGISTER },
	.callee_saved = REGISTER_RANGE(19, AARCH64_FP),
	.caller_saved = REGISTER_RANGE(0, 18),
	.syscall_number_register = 8,
	.syscall_result_register = 0,
	.clone_syscalls = { SYSCALL_CLONE, SYSCALL_CLONE3 },
	.decode = decode,
	.scan_branches = scan_branches,
	.is_prologue = lowers_sp,
	.explore_jump_table = aarch64_explore_jump_table,
	.adjust_entry_state = adjust_for_lazy_binder,
	.plt_head_at = aarch64_plt_head_at,
};
