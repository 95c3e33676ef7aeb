#include "arch/arm/methods.h"

#include "analysis/instruction.h"
#include "arch/arm/exidx.h"
#include "arch/arm/registers.h"

/* The kernel's helpers at and above this address make no calls and do not use the stack. */
#define VECTORS_LEAVES 0xffff0fa0

bool arm_vectors_rule(uint64_t pc, struct frame_rule *rule)
{
	*rule = (struct frame_rule){ .cfa_register = ARM_SP, .return_register = ARM_LR };
	return pc >= VECTORS_LEAVES;
}

enum finding arm_by_exidx(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = module_binary(code->module);
	struct ehabi_rule found;

	/* The table says nothing of prologues and epilogues, where an interrupted pc may be. */
	if (query->interrupted || !binary || binary->machine != EM_ARM)
		return FINDING_NONE;

	struct ehabi_tables tables = arm_exidx_tables(binary);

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
