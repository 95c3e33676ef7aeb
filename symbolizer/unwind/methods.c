#include "unwind/methods.h"

enum finding method_cfi(struct code *code, const struct query *query, struct frame_rule *rule)
{
	if (!module_frame_rule(code->module, query->vaddr, rule))
		return FINDING_NONE;
	return rule->registers[rule->return_register].place == PLACE_LOST ? FINDING_OUTERMOST
									  : FINDING_RULE;
}

bool is_in_plt_stub(struct code *code, const struct query *query)
{
	const char *name;
	uint64_t start;

	return query->interrupted && module_plt_stub(code->module, query->vaddr, &start, &name);
}
