#include "arch/arm/methods.h"

#include "arch/arm/analysis.h"
#include "arch/arm/survey.h"

/* The kernel's helpers from here on are leaves that leave the stack alone. */
#define VECTORS_LEAVES 0xffff0fa0

/* For code that has not touched the stack or the link register. */
static const struct frame_rule leaf = { .cfa_register = ARM_SP, .return_register = ARM_LR };

bool arm_vectors_rule(uint64_t pc, struct frame_rule *rule)
{
	*rule = leaf;
	return pc >= VECTORS_LEAVES;
}

enum finding arm_by_known_code(struct code *code, const struct query *query,
			       struct frame_rule *rule)
{
	*rule = leaf;
	return is_in_plt_stub(code, query) ? FINDING_RULE : FINDING_NONE;
}

enum finding arm_by_exidx(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = module_binary(code->module);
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

enum finding arm_by_analysis(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct arm_function *function;
	const struct arm_point *point = arm_point_at(code, query->vaddr, query->mode, &function);

	if (!point)
		return FINDING_NONE;

	const struct arm_frame *frame = point->frames;

	if (query->interrupted && point->condition != ARM_ALWAYS) {
		if (query->flags == FLAGS_UNKNOWN)
			return FINDING_NONE;
		frame += !condition_holds(point->condition, query->flags);
	}

	*rule = leaf;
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
