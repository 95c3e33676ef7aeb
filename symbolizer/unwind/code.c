#include "unwind/code.h"

#include <string.h>

#include "elf/stubs.h"
#include "unwind/arm/survey.h"

#define MAX_HOPS 256
#define LONGEST_GAP 512

void code_deinit(struct code *code)
{
	chart_destroy(code->whole);
	EACH (chart, code->charts)
		chart_destroy(*chart);
	RELEASE(code->charts);
	map_deinit(&code->by_start);
	map_deinit(&code->reached);
}

/* False for a cold part, which is entered with its function's frame in place. */
static bool is_entry(struct module *module, uint64_t start)
{
	const struct symbol *symbol = symbols_starting_at(module_symbols(module), start);
	struct frame_rule rule;

	if (module_frame_rule(module, start, &rule))
		return rule.cfa_register == ARM_SP && !rule.cfa_offset;
	return symbol && !strstr(symbol->name, ".cold");
}

static const struct arm_chart *function_chart(struct code *code, struct span span, uint64_t entry,
					      enum mode mode)
{
	const struct symbol *symbol = symbols_starting_at(module_symbols(code->module), entry);

	if (symbol && symbol->is_function)
		mode = symbol->thumb ? MODE_THUMB : MODE_ARM;
	if (mode == MODE_UNKNOWN)
		return NULL;

	union map_value *slot = map_slot(&code->by_start, span.start, entry << 2 | mode);

	if (!slot->number) {
		*PUSH(code->charts) = survey_function(code->module->files.binary, span,
						      (uint32_t)entry | (mode == MODE_THUMB));
		slot->number = code->charts.count;
	}
	return code->charts.at[slot->number - 1];
}

/* _start and libgcc's divisions have no size. They end by the next symbol. */
static const struct arm_chart *sizeless_chart(struct code *code, const struct symbol *symbol,
					      uint64_t vaddr, enum mode mode)
{
	const struct arm_chart *chart =
		symbol->is_function
			? function_chart(code, (struct span){ symbol->start, symbol[1].start },
					 symbol->start, mode)
			: NULL;

	return chart && chart_point_over(chart, (uint32_t)vaddr & ~1u) ? chart : NULL;
}

/* glibc's strcmp branches back to an early exit that lies before its symbol. */
static const struct arm_chart *prelude_chart(struct code *code, uint64_t from,
					     const struct symbol *symbol, uint64_t vaddr)
{
	const struct arm_chart *chart =
		symbol->is_function && symbol->size && is_entry(code->module, symbol->start)
			? function_chart(code, (struct span){ from, symbol->start + symbol->size },
					 symbol->start, MODE_UNKNOWN)
			: NULL;
	const struct arm_point *point =
		chart ? chart_point_over(chart, (uint32_t)vaddr & ~1u) : NULL;

	return point && chart->functions.at[point->function].start == symbol->start ? chart : NULL;
}

/* In a whole symbol table, a short gap belongs to one of the functions beside it. */
static const struct arm_chart *gap_chart(struct code *code, uint64_t vaddr, enum mode mode)
{
	const struct symbols *symbols = module_symbols(code->module);
	size_t rank = RANK(symbols->list, vaddr);

	if (!symbols->has_statics || !rank || rank == symbols->list.count)
		return NULL;

	const struct symbol *before = &symbols->list.at[rank - 1];
	uint64_t from = before->start + before->size;

	if (before[1].start - from > LONGEST_GAP)
		return NULL;
	return before->size ? prelude_chart(code, from + from % 2, before + 1, vaddr)
			    : sizeless_chart(code, before, vaddr, mode);
}

/* Charting one function is quicker than charting the file, and cannot mistake its extent. */
static const struct arm_chart *chart_for(struct code *code, uint64_t vaddr, enum mode mode)
{
	const struct elf_file *binary = code->module->files.binary;
	const struct arm_chart *chart;
	struct span span;

	if (!binary || binary->machine != EM_ARM)
		return NULL;
	if (module_function_span(code->module, vaddr, &span))
		chart = is_entry(code->module, span.start)
				? function_chart(code, span, span.start, mode)
				: NULL;
	else if (elf_arm_plt_head_at(binary, vaddr, &span))
		chart = function_chart(code, span, span.start, MODE_ARM);
	else
		chart = gap_chart(code, vaddr, mode);
	if (chart)
		return chart;
	if (!code->surveyed)
		code->whole = survey_file(binary, module_symbols(code->module));
	code->surveyed = true;
	return code->whole;
}

const struct arm_point *code_point(struct code *code, uint64_t vaddr, enum mode mode,
				   const struct arm_function **function)
{
	const struct arm_chart *chart = chart_for(code, vaddr, mode);
	const struct arm_point *point =
		chart ? chart_point_over(chart, (uint32_t)vaddr & ~1u) : NULL;

	if (!point || (mode != MODE_UNKNOWN && point->thumb != (mode == MODE_THUMB)))
		return NULL;
	*function = &chart->functions.at[point->function];
	return point;
}

uint64_t code_function_start(struct code *code, uint64_t vaddr, enum mode mode)
{
	const struct arm_function *function;
	const char *name;
	struct span span;

	if (module_function_span(code->module, vaddr, &span) ||
	    module_plt_stub(code->module, vaddr, &span.start, &name))
		return span.start;
	return code_point(code, vaddr, mode, &function) ? function->start : 0;
}

static bool add_aarch64_exits(struct code *code, uint64_t target, address_list *exits)
{
	struct span span;
	const uint8_t *at = module_function_span(code->module, target, &span)
				    ? elf_bytes_at(code->module->files.binary, span.start,
						   span.end - span.start)
				    : NULL;

	if (!at)
		return false;
	for (uint64_t address = span.start; address + 4 <= span.end; address += 4, at += 4) {
		uint32_t word = little32(at), offset = 0;

		if ((word & 0xfefff000) == 0xd61f0000) /* br */
			return false;
		if (word >> 26 == 5) /* b */
			offset = sign_extend(word << 2, 28);
		else if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) /* b.cond, cbz */
			offset = sign_extend(word >> 5 << 2, 21);
		else if ((word >> 25 & 0x3f) == 0x1b) /* tbz */
			offset = sign_extend(word >> 5 << 2, 16);
		if (address + (uint64_t)(int32_t)offset - span.start >= span.end - span.start)
			*PUSH(*exits) = address + (uint64_t)(int32_t)offset;
	}
	return true;
}

/* Adds where the function at `target` goes on to. False if that may be anywhere. */
static bool add_exits(struct code *code, uint64_t target, address_list *exits)
{
	const struct arm_function *function;
	const char *name;
	uint64_t start;

	if (module_plt_stub(code->module, target & ~1ull, &start, &name))
		return false;
	if (code->module->files.binary->machine == EM_AARCH64)
		return add_aarch64_exits(code, target, exits);
	if (!code_point(code, target, target & 1 ? MODE_THUMB : MODE_ARM, &function))
		return false;
	EACH (exit, function->exits)
		*PUSH(*exits) = *exit;
	return !function->jumps_anywhere;
}

static bool search_exits(struct code *code, uint64_t target, uint64_t callee)
{
	address_list waiting = { 0 };
	struct map seen = { 0 };
	bool found = false;

	*PUSH(waiting) = target;
	while (waiting.count && !found) {
		target = waiting.at[--waiting.count];

		union map_value *slot = map_slot(&seen, target, 0);

		if (slot->number)
			continue;
		slot->number = 1;
		found = seen.count > MAX_HOPS ||
			(callee != CODE_ELSEWHERE &&
			 code_function_start(code, target & ~1ull,
					     target & 1 ? MODE_THUMB : MODE_ARM) == callee) ||
			!add_exits(code, target, &waiting);
	}
	RELEASE(waiting);
	map_deinit(&seen);
	return found;
}

bool code_reaches(struct code *code, uint64_t target, uint64_t callee)
{
	if ((target & ~1ull) == callee)
		return true;

	union map_value *slot = map_slot(&code->reached, target, callee);

	if (!slot->number)
		slot->number = 1 + (uint64_t)search_exits(code, target, callee);
	return slot->number == 2;
}
