#include "arch/arm/analysis.h"

#include <string.h>

#include "arch/arm/plt.h"
#include "arch/arm/survey.h"

#define LONGEST_GAP 512

struct analysis {
	struct arm_chart *whole;
	bool surveyed;
	struct map by_start; /* From a function's start to its index in `charts`, plus one. */
	VECTOR(struct arm_chart *) charts;
};

static struct analysis *analysis_of(struct code *code)
{
	if (!code->analysis)
		code->analysis = allocate(1, sizeof(struct analysis));
	return code->analysis;
}

void arm_end_analysis(struct code *code)
{
	struct analysis *analysis = code->analysis;

	chart_destroy(analysis->whole);
	EACH (chart, analysis->charts)
		chart_destroy(*chart);
	RELEASE(analysis->charts);
	map_deinit(&analysis->by_start);
	free(analysis);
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
		mode = symbol->thumb ? MODE_THUMB : MODE_PLAIN;
	if (mode == MODE_UNKNOWN)
		return NULL;

	struct analysis *analysis = analysis_of(code);
	union map_value *slot = map_slot(&analysis->by_start, span.start, entry << 2 | mode);

	if (!slot->number) {
		*PUSH(analysis->charts) = survey_function(module_binary(code->module), span,
							  (uint32_t)entry | (mode == MODE_THUMB));
		slot->number = analysis->charts.count;
	}
	return analysis->charts.at[slot->number - 1];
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
	const struct elf_file *binary = module_binary(code->module);
	const struct arm_chart *chart;
	struct span span;

	if (!binary || binary->machine != EM_ARM)
		return NULL;
	if (module_function_span(code->module, vaddr, &span))
		chart = is_entry(code->module, span.start)
				? function_chart(code, span, span.start, mode)
				: NULL;
	else if (arm_plt_head_at(binary, vaddr, &span))
		chart = function_chart(code, span, span.start, MODE_PLAIN);
	else
		chart = gap_chart(code, vaddr, mode);
	if (chart)
		return chart;

	struct analysis *analysis = analysis_of(code);

	if (!analysis->surveyed)
		analysis->whole = survey_file(binary, module_symbols(code->module));
	analysis->surveyed = true;
	return analysis->whole;
}

const struct arm_point *arm_point_at(struct code *code, uint64_t vaddr, enum mode mode,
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

bool arm_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found)
{
	const struct arm_function *function;
	const struct arm_point *point = arm_point_at(code, vaddr, mode, &function);

	if (point)
		*found = (struct analysed){ function->start, function->limit, point->thumb };
	return point;
}

bool arm_add_exits(struct code *code, uint64_t target, address_list *exits)
{
	const struct arm_function *function;

	if (!arm_point_at(code, target, target & 1 ? MODE_THUMB : MODE_PLAIN, &function))
		return false;
	EACH (exit, function->exits)
		*PUSH(*exits) = *exit;
	return !function->jumps_anywhere;
}
