#include "arch/arm/instruction_set.h"

#include "arch/arm/branch_scan.h"
#include "arch/arm/decode.h"
#include "arch/arm/exidx.h"
#include "arch/arm/jump_tables.h"
#include "arch/arm/plt.h"

#define SYSCALL_CLONE 120
#define SYSCALL_CLONE3 435

static struct instruction decode(const uint8_t *code, size_t size, uint64_t address)
{
	if (address & 1 && (size >= 4 || !thumb_is_wide(little16(code))))
		return decode_thumb(little16(code), size >= 4 ? little16(code + 2) : 0,
				    (uint32_t)address - 1);
	if (address % 4 == 0 && size >= 4)
		return decode_arm(little32(code), (uint32_t)address);
	return (struct instruction){ .operation = OP_INVALID,
				     .size = 2,
				     .condition = CONDITION_ALWAYS };
}

static bool is_push(const struct instruction *instruction)
{
	return instruction->operation == OP_STORE && instruction->rn == ARM_SP &&
	       instruction->writeback;
}

/* `*block` is the processor's ITSTATE: the next instruction's condition in the high four bits, and
 * a mask for the later ones below. The low five bits shift left at each instruction. */
static void apply_if_then(uint8_t *block, struct instruction *instruction)
{
	if (*block) {
		instruction->condition = *block >> 4;
		*block = *block & 7 ? (*block & 0xe0) | (*block << 1 & 0x1f) : 0;
	}
	if (instruction->operation == OP_IF_THEN)
		*block = (uint8_t)instruction->imm;
}

static bool condition_holds(unsigned condition, unsigned flags)
{
	bool n = flags & 8, z = flags & 4, c = flags & 2, v = flags & 1;
	/* eq, cs, mi, vs, hi, ge and gt. Each odd condition is the opposite of the one before. */
	const bool holds[] = { z, c, n, v, c && !z, n == v, !z && n == v };

	return holds[condition / 2] != (condition & 1);
}

/* glibc's lazy binder is entered from the PLT, which has pushed lr and pointed it into the GOT. */
static void adjust_for_lazy_binder(const struct code_range *code, uint64_t entry,
				   struct abstract_state *state)
{
	const uint32_t push_arguments = 0xe92d001f; /* push {r0-r4} */
	const uint32_t load_link_map = 0xe51e0004;  /* ldr r0, [lr, #-4] */
	const uint8_t *bytes = entry % 4 ? NULL : elf_bytes_at(code->file, entry, 8);

	if (bytes && little32(bytes) == push_arguments && little32(bytes + 4) == load_link_map) {
		struct instruction push_lr = decode_arm(ARM_PUSH_LR, 0);

		state_apply(state, code, &push_lr);
		state->registers[ARM_LR].kind = VALUE_UNKNOWN;
	}
}

const struct instruction_set arm_instruction_set = {
	.word_size = 4,
	.alignment = 2,
	.mode_bit = 1,
	.register_count = 16,
	.sp = ARM_SP,
	.link_register = ARM_LR,
	.pc = ARM_PC,
	.frame_pointers = { 11, 7 },
	.callee_saved = REGISTER_RANGE(4, 11),
	.caller_saved = REGISTER_RANGE(0, 3) | BIT(12),
	.syscall_number_register = 7,
	.syscall_result_register = 0,
	.clone_syscalls = { SYSCALL_CLONE, SYSCALL_CLONE3 },
	.decode = decode,
	.scan_branches = arm_scan_branches,
	.is_prologue = is_push,
	.apply_if_then = apply_if_then,
	.condition_holds = condition_holds,
	.explore_jump_table = arm_explore_jump_table,
	.veneer_target = arm_veneer_target,
	.adjust_entry_state = adjust_for_lazy_binder,
	.list_boundaries = arm_exidx_list_starts,
	.plt_head_at = arm_plt_head_at,
};
