#include "unwind/code.h"

#define MAX_HOPS 256
#define MAX_START_UP_HOPS 8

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

bool code_add_exits(struct code *code, uint64_t target, exit_list *exits)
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
	exit_list waiting = { 0 };
	struct map seen = { 0 };
	bool found = false;

	PUSH(waiting)->target = target;
	while (waiting.count && !found) {
		target = waiting.at[--waiting.count].target;
		if (!map_add(&seen, target, 0))
			continue;
		found = !target || seen.count > MAX_HOPS ||
			(callee != CODE_ELSEWHERE &&
			 code_function_start(code, code_address(arch, target),
					     mode_of(arch, target)) == callee) ||
			!code_add_exits(code, target, &waiting);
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

bool code_begins_process(struct code *code, uint64_t function, bool has_entry)
{
	const struct arch *arch = arch_for(code);
	address_list starts = { 0 };
	exit_list chain = { 0 };
	bool found = false;

	module_exports(code->module, "__libc_start_main", &starts);
	if (has_entry)
		*PUSH(starts) = module_file(code->module)->entry;
	EACH (start, starts)
		PUSH(chain)->target = *start;
	for (size_t i = 0; i < MIN(chain.count, MAX_START_UP_HOPS) && !found; i++) {
		const uint64_t target = chain.at[i].target;

		if (!target)
			continue;
		found = code_function_start(code, code_address(arch, target),
					    mode_of(arch, target)) == function;
		code_add_exits(code, target, &chain);
	}
	RELEASE(starts);
	RELEASE(chain);
	return found;
}
