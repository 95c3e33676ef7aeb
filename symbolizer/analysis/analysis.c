#include "analysis/analysis.h"

#include "analysis/find_functions.h"
#include "analysis/rule.h"

/* The longest stretch between two symbols that is taken for a part of one of them. */
#define LONGEST_GAP 512

struct analysis {
	const struct instruction_set *isa;
	struct module *module;
	struct frame_map *file_map;
	bool tried_file_map;
	VECTOR(struct frame_map *) function_maps; /* Null where the code could not be read. */
	struct map function_map_numbers; /* From a start, entry and mode to an index, plus one. */
};

struct analysis *analysis_open(const struct instruction_set *isa, struct module *module)
{
	struct analysis *analysis = allocate(1, sizeof(*analysis));

	analysis->isa = isa;
	analysis->module = module;
	return analysis;
}

void analysis_close(struct analysis *analysis)
{
	frame_map_destroy(analysis->file_map);
	EACH (map, analysis->function_maps)
		frame_map_destroy(*map);
	RELEASE(analysis->function_maps);
	map_deinit(&analysis->function_map_numbers);
	free(analysis);
}

/* Whether the code at `start` is entered with no frame, unlike a function's cold part. */
static bool is_entry(const struct analysis *analysis, uint64_t start)
{
	const struct symbol *symbol = symbols_starting_at(module_symbols(analysis->module), start);
	struct frame_rule rule;

	if (module_frame_rule(analysis->module, start, &rule))
		return rule.cfa_register == analysis->isa->sp && !rule.cfa_offset;
	return symbol && !is_cold_part(symbol);
}

/* A symbol at `entry` overrides `mode`. Null if neither gives the mode. */
static const struct frame_map *function_map(struct analysis *analysis, struct span span,
					    uint64_t entry, enum mode mode)
{
	const struct symbol *symbol = symbols_starting_at(module_symbols(analysis->module), entry);

	if (!analysis->isa->mode_bit)
		mode = MODE_PLAIN;
	else if (symbol && symbol->is_function)
		mode = symbol->thumb ? MODE_THUMB : MODE_PLAIN;
	if (mode == MODE_UNKNOWN)
		return NULL;

	union map_value *slot =
		map_slot(&analysis->function_map_numbers, span.start, entry << 2 | mode);

	if (!slot->number) {
		*PUSH(analysis->function_maps) =
			find_functions_in_span(analysis->isa, module_binary(analysis->module), span,
					       entry | (mode == MODE_THUMB));
		slot->number = analysis->function_maps.count;
	}
	return analysis->function_maps.at[slot->number - 1];
}

/* Some symbols have no size, such as _start and libgcc's divisions. They end by the next one. */
static const struct frame_map *sizeless_function_map(struct analysis *analysis,
						     const struct symbol *symbol, uint64_t vaddr,
						     enum mode mode)
{
	struct span span = { symbol->start, symbol[1].start };
	const struct frame_map *map =
		symbol->is_function ? function_map(analysis, span, symbol->start, mode) : NULL;

	return map && frame_map_point_over(map, vaddr) ? map : NULL;
}

/* Maps a function together with the code from `from` up to its symbol. glibc's strcmp for ARM
 * branches back to an early exit that lies there. */
static const struct frame_map *extended_function_map(struct analysis *analysis, uint64_t from,
						     const struct symbol *symbol, uint64_t vaddr)
{
	if (!symbol->is_function || !symbol->size || !is_entry(analysis, symbol->start))
		return NULL;

	struct span span = { align_down(analysis->isa, from + analysis->isa->alignment - 1),
			     symbol->start + symbol->size };
	const struct frame_map *map = function_map(analysis, span, symbol->start, MODE_UNKNOWN);
	const struct frame_point *point = map ? frame_map_point_over(map, vaddr) : NULL;

	return point && function_start(map, &map->functions.at[point->function]) == symbol->start
		       ? map
		       : NULL;
}

/* If every function has a symbol, a short gap between two of them belongs to one or the other. */
static const struct frame_map *gap_map(struct analysis *analysis, uint64_t vaddr, enum mode mode)
{
	const struct symbols *symbols = module_symbols(analysis->module);
	size_t rank = RANK(symbols->list, vaddr);

	if (!symbols->has_statics || !rank || rank == symbols->list.count)
		return NULL;

	const struct symbol *before = &symbols->list.at[rank - 1], *after = before + 1;
	uint64_t from = before->start + before->size;

	if (after->start - from > LONGEST_GAP)
		return NULL;
	return before->size ? extended_function_map(analysis, from, after, vaddr)
			    : sizeless_function_map(analysis, before, vaddr, mode);
}

/* The whole file is the last resort. Mapping one function is quicker, and its extent is certain. */
static const struct frame_map *map_for(struct analysis *analysis, uint64_t vaddr, enum mode mode)
{
	const struct instruction_set *isa = analysis->isa;
	const struct elf_file *binary = module_binary(analysis->module);
	const struct frame_map *map;
	struct span span;

	if (module_function_span(analysis->module, vaddr, &span))
		map = is_entry(analysis, span.start)
			      ? function_map(analysis, span, span.start, mode)
			      : NULL;
	else if (isa->plt_head_at && isa->plt_head_at(binary, vaddr, &span))
		map = function_map(analysis, span, span.start, MODE_PLAIN);
	else
		map = gap_map(analysis, vaddr, mode);
	if (map)
		return map;
	if (!analysis->tried_file_map)
		analysis->file_map =
			find_functions_in_file(isa, binary, module_symbols(analysis->module));
	analysis->tried_file_map = true;
	return analysis->file_map;
}

/* The point of the instruction that `vaddr` is a part of, or null. Stores the map that has it. */
static const struct frame_point *point_at(struct analysis *analysis, uint64_t vaddr, enum mode mode,
					  const struct frame_map **map)
{
	*map = map_for(analysis, vaddr, mode);

	const struct frame_point *point = *map ? frame_map_point_over(*map, vaddr) : NULL;

	return point && (mode == MODE_UNKNOWN || point->mode == (mode == MODE_THUMB)) ? point
										      : NULL;
}

bool analysis_describe(struct analysis *analysis, uint64_t vaddr, enum mode mode,
		       struct analysed *found)
{
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, vaddr, mode, &map);

	if (!point)
		return false;

	const struct mapped_function *function = &map->functions.at[point->function];

	*found = (struct analysed){ function_start(map, function), function_limit(map, function),
				    point->mode };
	return true;
}

bool analysis_add_exits(struct analysis *analysis, uint64_t target, address_list *exits)
{
	enum mode mode = target & analysis->isa->mode_bit ? MODE_THUMB : MODE_PLAIN;
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, target, mode, &map);

	if (!point)
		return false;

	const struct mapped_function *function = &map->functions.at[point->function];

	EACH (exit, function->exits)
		*PUSH(*exits) = *exit;
	return !function->jumps_anywhere;
}

enum finding analysis_frame_rule(struct analysis *analysis, const struct query *query,
				 struct frame_rule *rule)
{
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, query->vaddr, query->mode, &map);

	return point ? rule_at_point(map, point, query, rule) : FINDING_NONE;
}
