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
	map_deinit(&code->exits_of);
	EACH (set, code->exit_sets)
		RELEASE(set->exits);
	RELEASE(code->exit_sets);
	map_deinit(&code->callee_at);
	RELEASE(code->callees);
	RELEASE(code->marks);
}

bool code_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found)
{
	const struct arch *arch = arch_for(code);

	return arch->analyse && arch->analyse(code, vaddr, mode, found);
}

static enum mode mode_by_marks(struct code *code, uint64_t vaddr)
{
	const struct elf_file *binary = module_binary(code->module);
	const struct span *section = elf_code_span(binary, vaddr);

	if (!section)
		return MODE_UNKNOWN;
	if (!code->has_marks)
		module_code_marks(code->module, (struct span){ binary->code.at->start, UINT64_MAX },
				  &code->marks);
	code->has_marks = true;

	const size_t rank = RANK(code->marks, vaddr);
	const struct code_mark *mark = rank ? &code->marks.at[rank - 1] : NULL;

	if (!mark || mark->vaddr < section->start || (mark->kind != 'a' && mark->kind != 't'))
		return MODE_UNKNOWN;
	return mark->kind == 't' ? MODE_THUMB : MODE_PLAIN;
}

/* A stub is ARM code, but for the bx pc through which Thumb code may enter it. */
static enum mode mode_in_stub(const struct elf_file *binary, uint64_t vaddr)
{
	const uint32_t bx_pc = 0x4778;

	return (elf_instruction_at(binary, vaddr) & 0xffff) == bx_pc ? MODE_THUMB : MODE_PLAIN;
}

/* gold's veneers have no mapping symbols. One goes from Thumb to ARM by `bx pc; nop`, and then
 * takes up to two instructions to work its target out in ip. */
static bool is_in_arm_veneer(const struct elf_file *binary, uint64_t vaddr)
{
	const uint32_t bx_pc_and_nop = 0x46c04778, writes_ip = 0xe000c000, its_mask = 0xf000f000;

	for (uint64_t back = 4; back <= 12 && back <= vaddr; back += 4) {
		const uint32_t word = elf_instruction_at(binary, vaddr - back);

		if ((word & its_mask) != writes_ip)
			return word == bx_pc_and_nop;
	}
	return false;
}

enum mode code_mode_at(struct code *code, uint64_t vaddr)
{
	const struct elf_file *binary = module_binary(code->module);
	const struct go_table *go = module_go_table(code->module);
	struct go_function function;
	struct analysed found;
	const char *name;
	uint64_t start;

	if (!binary)
		return MODE_UNKNOWN;
	if (module_plt_stub(code->module, vaddr, &start, &name))
		return mode_in_stub(binary, vaddr);
	if (is_in_arm_veneer(binary, vaddr))
		return MODE_PLAIN;

	const struct symbol *symbol = symbols_find(module_symbols(code->module), vaddr);
	const enum mode by_symbol = !symbol || !symbol->is_function ? MODE_UNKNOWN
				    : symbol->thumb                 ? MODE_THUMB
								    : MODE_PLAIN;

	/* Go's linker writes no mapping symbols of its own, and lists some C code in its table. */
	if (go && go_function_at(go, vaddr, &function))
		return by_symbol == MODE_THUMB ? MODE_THUMB : MODE_PLAIN;

	const enum mode by_marks = mode_by_marks(code, vaddr);

	if (by_marks != MODE_UNKNOWN)
		return by_marks;
	if (!code_analyse(code, vaddr, MODE_UNKNOWN, &found))
		return by_symbol;

	const enum mode by_analysis = found.thumb ? MODE_THUMB : MODE_PLAIN;

	/* Assembly can change modes within a function, but analysis can also have guessed wrong. */
	return by_symbol == MODE_UNKNOWN || by_symbol == by_analysis ? by_analysis : MODE_UNKNOWN;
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

static bool find_exits(struct code *code, uint64_t target, exit_list *exits)
{
	const struct arch *arch = arch_for(code);
	const char *name;
	uint64_t start;

	return arch->add_exits &&
	       !module_plt_stub(code->module, code_address(arch, target), &start, &name) &&
	       arch->add_exits(code, target, exits);
}

bool code_add_exits(struct code *code, uint64_t target, exit_list *exits)
{
	size_t number = (size_t)map_get(&code->exits_of, target, 0).number;

	if (!number) {
		struct exit_set found = { 0 };

		found.is_whole = find_exits(code, target, &found.exits);
		*PUSH(code->exit_sets) = found;
		map_slot(&code->exits_of, target, 0)->number = number = code->exit_sets.count;
	}
	EACH (exit, code->exit_sets.at[number - 1].exits)
		*PUSH(*exits) = *exit;
	return code->exit_sets.at[number - 1].is_whole;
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
