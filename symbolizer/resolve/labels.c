#include "resolve/labels.h"

#define X86_CALL 0xe8
#define X86_CALL_SIZE 5

static void find_calls_in(struct labels *labels, const struct symbols *symbols,
			  const struct elf_file *file, struct span code)
{
	const struct arch *arch = file->arch;
	const uint64_t step = arch->machine == EM_AARCH64 ? 4 : 1;
	const uint64_t first = MAX(code.start, CALL_WINDOW) - CALL_WINDOW;
	const uint8_t *bytes = elf_bytes_at(file, first, code.end - first);
	const uint64_t origin = bytes ? first : code.start;

	bytes = bytes ? bytes : elf_bytes_at(file, origin, code.end - origin);
	/* An odd return address asks for a Thumb call. */
	for (uint64_t next = origin + CALL_WINDOW; bytes && code_address(arch, next) <= code.end;
	     next += step) {
		uint64_t target = 0;

		/* x86 has a possible call at every byte, and its opcode rules out nearly all. */
		if (arch->machine == EM_X86_64 && bytes[next - origin - X86_CALL_SIZE] != X86_CALL)
			continue;
		if (arch->call_before(bytes + (code_address(arch, next) - origin - CALL_WINDOW),
				      next, &target) == CALL_DIRECT &&
		    symbols_label_at(symbols, code_address(arch, target)))
			map_add(&labels->called, code_address(arch, target), 0);
	}
}

static bool is_called(struct labels *labels, struct module *module, const struct symbol *label)
{
	const struct elf_file *binary = module_binary(module);

	if (!labels->has_called && binary && binary->arch->call_before)
		EACH (code, binary->code)
			if (code->start == code_address(binary->arch, code->start))
				find_calls_in(labels, module_symbols(module), binary, *code);
	labels->has_called = true;
	return map_find(&labels->called, label->start, 0);
}

/* A marker's name may be a routine's too, as in dma_start. But where static functions have lost
 * their symbols, a call may just as well be for one of them. */
static bool may_name(struct labels *labels, struct module *module, const struct symbol *label)
{
	return !label->is_marker ||
	       (module_symbols(module)->has_locals && is_called(labels, module, label));
}

/* Where no way of following the code is known, a local label is taken to be reached. */
static enum reach reach_of(struct module *module, const struct symbol *routine, uint64_t vaddr,
			   bool is_local)
{
	const struct elf_file *binary = module_binary(module);

	if (!binary || !binary->arch->reach)
		return is_local ? REACH_BY_JUMP : REACH_NONE;
	return binary->arch->reach(binary, &(struct span){ routine->start, routine->limit }, vaddr);
}

static bool is_inside(struct labels *labels, struct module *module, const struct symbol *routine,
		      const struct symbol *label)
{
	const bool is_local = label->binding == STB_LOCAL;

	if (label->is_function || label->start >= routine->limit)
		return false;
	return (label->is_marker || reach_of(module, routine, label->start, is_local) >=
					    (is_local ? REACH_BY_JUMP : REACH_ONWARD)) &&
	       !is_called(labels, module, label);
}

static const struct symbol *routine_of(struct labels *labels, struct module *module,
				       const struct symbol *label)
{
	const struct symbol *first = module_symbols(module)->labels.at, *at = label;

	while (at > first && at->start < at[-1].limit && !map_find(&labels->routines, at->start, 0))
		at--;

	const struct symbol *routine = map_get(&labels->routines, at->start, 0).pointer;

	for (routine = routine ? routine : at; at++ < label;) {
		if (!may_name(labels, module, routine) || !is_inside(labels, module, routine, at))
			routine = at;
		map_slot(&labels->routines, at->start, 0)->pointer = (void *)routine;
	}
	return routine;
}

/* Where every routine has a label, it is not worth analysing the whole file to find its start. */
static uint64_t routine_start(struct code *code, uint64_t vaddr)
{
	struct span span;
	const char *name;

	if (!module_symbols(code->module)->has_locals)
		return code_function_start(code, vaddr, MODE_UNKNOWN);
	return module_function_span(code->module, vaddr, &span) ||
			       module_plt_stub(code->module, vaddr, &span.start, &name)
		       ? span.start
		       : 0;
}

const struct symbol *labels_find(struct labels *labels, struct code *code, uint64_t vaddr)
{
	struct module *module = code->module;
	const struct symbols *symbols = module_symbols(module);
	const size_t rank = RANK(symbols->labels, vaddr);

	if (!rank || vaddr >= symbols->labels.at[rank - 1].limit)
		return NULL;

	const uint64_t start = routine_start(code, vaddr);
	const struct symbol *routine =
		start ? symbols_label_at(symbols, start)
		      : routine_of(labels, module, &symbols->labels.at[rank - 1]);

	/* What follows a routine in a stripped file is likely to be a static function. */
	if (routine && !start && !symbols->has_locals && vaddr != routine->start &&
	    reach_of(module, routine, vaddr, false) == REACH_NONE)
		return NULL;
	return routine && may_name(labels, module, routine) ? routine : NULL;
}

void labels_deinit(struct labels *labels)
{
	map_deinit(&labels->routines);
	map_deinit(&labels->called);
}
