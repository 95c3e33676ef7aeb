#include "unwind/methods.h"

#include <string.h>

#include "elf/stubs.h"
#include "unwind/arm/survey.h"

#define AARCH64_LR 30
#define AARCH64_SP 31

struct frame_rule rule_of_leaf(unsigned machine)
{
	return (struct frame_rule){ .cfa_register = machine == EM_ARM ? ARM_SP : AARCH64_SP,
				    .return_register = machine == EM_ARM ? ARM_LR : AARCH64_LR };
}

enum finding method_cfi(struct code *code, const struct query *query, struct frame_rule *rule)
{
	if (!module_frame_rule(code->module, query->vaddr, rule))
		return FINDING_NONE;
	return rule->registers[rule->return_register].place == PLACE_LOST ? FINDING_OUTERMOST
									  : FINDING_RULE;
}

enum finding method_exidx(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = code->module->files.binary;
	struct ehabi_rule found;

	/* The table says nothing of prologues and epilogues, where an interrupted pc may be. */
	if (query->interrupted || !binary || binary->machine != EM_ARM)
		return FINDING_NONE;

	struct ehabi_tables tables = survey_exidx(binary);

	if (!ehabi_find(&tables, (uint32_t)query->vaddr, &found))
		return FINDING_NONE;
	*rule = (struct frame_rule){ .cfa_register = found.base,
				     .cfa_offset = found.caller_sp,
				     .return_register =
					     found.saved & BIT(ARM_PC) ? ARM_PC : ARM_LR };
	for (unsigned i = 0; i < 16; i++)
		if (found.saved & BIT(i))
			rule->registers[i] =
				(struct register_rule){ PLACE_STACK,
							found.slots[i] - found.caller_sp };
	return FINDING_RULE;
}

static bool condition_holds(unsigned condition, unsigned flags)
{
	bool n = flags & 8, z = flags & 4, c = flags & 2, v = flags & 1;
	const bool holds[] = { z, c, n, v, c && !z, n == v, !z && n == v };

	return holds[condition / 2] != (condition & 1);
}

static struct register_rule place_rule(int32_t place, unsigned number)
{
	if (place == FRAME_UNKNOWN)
		return (struct register_rule){ PLACE_LOST, 0 };
	if (place == FRAME_IN_REGISTER(number))
		return (struct register_rule){ PLACE_UNCHANGED, 0 };
	if (place <= FRAME_IN_REGISTER(ARM_PC))
		return (struct register_rule){ PLACE_REGISTER, place - FRAME_IN_REGISTER(0) };
	return (struct register_rule){ PLACE_STACK, place };
}

static bool choose_base(const struct arm_function *function, const struct arm_frame *frame,
			struct frame_rule *rule)
{
	int32_t offset = function->frame_pointer == 7    ? frame->r7
			 : function->frame_pointer == 11 ? frame->r11
							 : FRAME_UNKNOWN;

	rule->cfa_register = function->frame_pointer;
	/* An epilogue can leave the frame pointer below sp, where no snapshot keeps it. */
	if (offset < frame->sp || offset == FRAME_UNKNOWN) {
		rule->cfa_register = ARM_SP;
		offset = frame->sp;
	}
	if (offset == FRAME_UNKNOWN) {
		rule->cfa_register = (uint32_t)frame->spare;
		offset = frame->spare_offset;
	}
	rule->cfa_offset = offset == FRAME_UNKNOWN ? 0 : -offset;
	return offset != FRAME_UNKNOWN;
}

enum finding method_analysis(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct arm_function *function;
	const struct arm_point *point = code_point(code, query->vaddr, query->mode, &function);

	if (!point)
		return FINDING_NONE;

	const struct arm_frame *frame = point->frames;

	if (query->interrupted && point->condition != ARM_ALWAYS) {
		if (query->flags == FLAGS_UNKNOWN)
			return FINDING_NONE;
		frame += !condition_holds(point->condition, query->flags);
	}

	*rule = rule_of_leaf(EM_ARM);
	for (unsigned i = 0; i < FRAME_KEPT; i++)
		rule->registers[frame_kept_register(i)] =
			place_rule(frame->kept[i], frame_kept_register(i));
	if (frame->saved_sp)
		rule->registers[ARM_SP] = (struct register_rule){ PLACE_STACK, frame->saved_sp };
	/* A new thread makes its first call with no return address put aside. */
	if (frame->cloned && !query->interrupted && rule->registers[ARM_LR].place != PLACE_STACK)
		return FINDING_OUTERMOST;
	return choose_base(function, frame, rule) ? FINDING_RULE : FINDING_NONE;
}

/* The PLT's first entry on aarch64 pushes two registers, and then jumps as a stub does. */
static bool in_aarch64_plt_head(const struct elf_file *binary, uint64_t vaddr,
				struct frame_rule *rule)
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

static bool aarch64_calls_or_moves_sp(uint32_t word)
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
static bool in_aarch64_vdso_leaf(struct module *module, uint64_t vaddr)
{
	const struct elf_file *binary = module->files.binary;
	struct span span;

	if (strcmp(binary->path, "[vdso]") != 0 || !module_function_span(module, vaddr, &span))
		return false;
	for (uint64_t at = span.start; at < span.end; at += 4) {
		const uint8_t *bytes = elf_bytes_at(binary, at, 4);

		if (!bytes || aarch64_calls_or_moves_sp(little32(bytes)))
			return false;
	}
	return true;
}

enum finding method_stub(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = code->module->files.binary;
	const char *name;
	uint64_t start;

	if (!query->interrupted || !binary)
		return FINDING_NONE;
	*rule = rule_of_leaf(binary->machine);
	return module_plt_stub(code->module, query->vaddr, &start, &name) ||
			       (binary->machine == EM_AARCH64 &&
				(in_aarch64_plt_head(binary, query->vaddr, rule) ||
				 in_aarch64_vdso_leaf(code->module, query->vaddr)))
		       ? FINDING_RULE
		       : FINDING_NONE;
}
