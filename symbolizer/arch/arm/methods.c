#include "arch/arm/methods.h"

#include "analysis/analysis.h"
#include "arch/arm/exidx.h"
#include "arch/arm/instruction_set.h"
#include "arch/arm/registers.h"

/* The kernel's helpers at and above this address make no calls and do not use the stack. */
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

static const struct elf_file *arm_binary(const struct code *code)
{
	const struct elf_file *binary = module_binary(code->module);

	return binary && binary->machine == EM_ARM ? binary : NULL;
}

enum finding arm_by_exidx(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct elf_file *binary = arm_binary(code);
	struct ehabi_rule found;

	/* The table says nothing of prologues and epilogues, where an interrupted pc may be. */
	if (query->interrupted || !binary)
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

/* Null if the module has no ARM binary. */
static struct analysis *analysis_of(struct code *code)
{
	if (!code->analysis && arm_binary(code))
		code->analysis = analysis_open(&arm_instruction_set, code->module);
	return code->analysis;
}

enum finding arm_by_analysis(struct code *code, const struct query *query, struct frame_rule *rule)
{
	struct analysis *analysis = analysis_of(code);

	return analysis ? analysis_frame_rule(analysis, query, rule) : FINDING_NONE;
}

bool arm_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found)
{
	struct analysis *analysis = analysis_of(code);

	return analysis && analysis_describe(analysis, vaddr, mode, found);
}

bool arm_add_exits(struct code *code, uint64_t target, address_list *exits)
{
	struct analysis *analysis = analysis_of(code);

	return analysis && analysis_add_exits(analysis, target, exits);
}

void arm_end_analysis(struct code *code)
{
	analysis_close(code->analysis);
}
