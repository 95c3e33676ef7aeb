#include "analysis/methods.h"

#include "analysis/analysis.h"

/* Null if the module has no binary that can be analysed. */
static const struct instruction_set *instruction_set_of(const struct code *code)
{
	const struct elf_file *binary = module_binary(code->module);

	return binary ? binary->arch->instruction_set : NULL;
}

static struct analysis *analysis_of(struct code *code)
{
	if (!instruction_set_of(code))
		return NULL;
	if (!code->analysis)
		code->analysis = analysis_open(instruction_set_of(code), code->module);
	return code->analysis;
}

enum finding method_analysis(struct code *code, const struct query *query, struct frame_rule *rule)
{
	struct analysis *analysis = analysis_of(code);

	return analysis ? analysis_frame_rule(analysis, query, rule) : FINDING_NONE;
}

enum finding method_frame_pointer(struct code *code, const struct query *query,
				  struct frame_rule *rule)
{
	struct analysis *analysis = analysis_of(code);

	return analysis ? analysis_frame_pointer_rule(analysis, query, rule) : FINDING_NONE;
}

enum finding method_onward(struct code *code, const struct query *query, struct frame_rule *rule)
{
	struct analysis *analysis = analysis_of(code);

	return analysis ? analysis_onward_rule(analysis, query, rule) : FINDING_NONE;
}

enum finding method_plt_stub(struct code *code, const struct query *query, struct frame_rule *rule)
{
	const struct instruction_set *isa = instruction_set_of(code);

	if (!isa || !is_in_plt_stub(code, query))
		return FINDING_NONE;
	*rule = (struct frame_rule){ .cfa_register = isa->sp,
				     .return_register = isa->link_register };
	return FINDING_RULE;
}

bool analyse_code(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found)
{
	struct analysis *analysis = analysis_of(code);

	return analysis && analysis_describe(analysis, vaddr, mode, found);
}

bool analyse_exits(struct code *code, uint64_t target, exit_list *exits)
{
	struct analysis *analysis = analysis_of(code);

	return analysis && analysis_add_exits(analysis, target, exits);
}

void end_code_analysis(struct code *code)
{
	analysis_close(code->analysis);
}
