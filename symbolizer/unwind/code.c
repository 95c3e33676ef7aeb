#include "unwind/code.h"

#define MAX_HOPS 256

/* A module with no binary has no code to read. */
static const struct arch *arch_for(const struct code *code)
{
	const struct elf_file *binary = module_binary(code->module);

	return binary ? binary->arch : arch_of(EM_NONE);
}

void code_deinit(struct code *code)
{
	if (code->analysis)
		arch_for(code)->end_analysis(code);
	map_deinit(&code->reached);
}

bool code_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found)
{
	const struct arch *arch = arch_for(code);

	return arch->analyse && arch->analyse(code, vaddr, mode, found);
}

uint64_t code_function_start(struct code *code, uint64_t vaddr, enum mode mode)
{
	struct analysed found;
	const char *name;
	struct span span;

	if (module_function_span(code->module, vaddr, &span) ||
	    module_plt_stub(code->module, vaddr, &span.start, &name))
		return span.start;
	return code_analyse(code, vaddr, mode, &found) ? found.function : 0;
}

/* Adds the targets of the tail calls in the function at `target`. Returns false if it may jump
 * anywhere. */
static bool add_exits(struct code *code, uint64_t target, address_list *exits)
{
	const struct arch *arch = arch_for(code);
	const char *name;
	uint64_t start;

	return arch->add_exits &&
	       !module_plt_stub(code->module, code_address(arch, target), &start, &name) &&
	       arch->add_exits(code, target, exits);
}

static bool search_exits(struct code *code, uint64_t target, uint64_t callee)
{
	const struct arch *arch = arch_for(code);
	address_list waiting = { 0 };
	struct map seen = { 0 };
	bool found = false;

	*PUSH(waiting) = target;
	while (waiting.count && !found) {
		target = waiting.at[--waiting.count];
		if (!map_add(&seen, target, 0))
			continue;
		found = seen.count > MAX_HOPS ||
			(callee != CODE_ELSEWHERE &&
			 code_function_start(code, code_address(arch, target),
					     mode_of(arch, target)) == callee) ||
			!add_exits(code, target, &waiting);
	}
	RELEASE(waiting);
	map_deinit(&seen);
	return found;
}

bool code_reaches(struct code *code, uint64_t target, uint64_t callee)
{
	if (code_address(arch_for(code), target) == callee)
		return true;

	bool is_new;
	union map_value *reaches = map_insert(&code->reached, target, callee, &is_new);

	if (is_new)
		reaches->number = search_exits(code, target, callee);
	return reaches->number;
}
