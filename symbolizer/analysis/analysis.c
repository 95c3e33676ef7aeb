#include "analysis/analysis.h"

#include <string.h>

#include "analysis/find_functions.h"
#include "analysis/parts.h"
#include "analysis/rule.h"
#include "analysis/surroundings.h"

/* The longest stretch between two symbols that is taken for a part of one of them. */
#define LONGEST_GAP 512

struct analysis {
	const struct instruction_set *isa;
	struct module *module;
	/* The second is for what follows the Go code, in a file that has some. */
	struct parts *parts[2];
	bool tried_parts[2];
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
	for (size_t i = 0; i < COUNT_OF(analysis->parts); i++)
		parts_close(analysis->parts[i]);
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

/* Go code has its own table, and is usually nearly all of its file, so it is left out. */
static const struct frame_map *part_map(struct analysis *analysis, uint64_t vaddr)
{
	const struct go_table *go = module_go_table(analysis->module);
	const bool after = go && vaddr >= go->entries.at[go_function_count(go)];
	struct span within = { 0, UINT64_MAX };

	if (after)
		within.start = go->entries.at[go_function_count(go)];
	else if (go)
		within.end = go->entries.at[0];
	if (vaddr >= within.end)
		return NULL;
	if (!analysis->tried_parts[after])
		analysis->parts[after] = parts_open(analysis->isa, analysis->module, within);
	analysis->tried_parts[after] = true;
	return analysis->parts[after] ? parts_map_for(analysis->parts[after], vaddr) : NULL;
}

/* A part of the file is the last resort, since the extent of a single function is certain. */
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
	return map ? map : part_map(analysis, vaddr);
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

	*found = (struct analysed){ .function = function_start(map, function),
				    .limit = function_limit(map, function),
				    .thumb = point->mode,
				    .needs_flags = point->condition != CONDITION_ALWAYS &&
						   analysis->isa->condition_holds };
	for (uint8_t flags = 0; found->needs_flags && flags < FLAGS_UNKNOWN; flags++)
		found->flags[analysis->isa->condition_holds(point->condition, flags)] = flags;
	return true;
}

bool analysis_add_exits(struct analysis *analysis, uint64_t target, exit_list *exits)
{
	enum mode mode = target & analysis->isa->mode_bit ? MODE_THUMB : MODE_PLAIN;
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, target, mode, &map);

	if (!point)
		return false;

	/* In the map of one function, the others are its blocks that no known branch leads to. */
	const struct mapped_function *first =
		map->functions.at + (frame_map_is_of_function(map) ? 0 : point->function);
	const size_t count = frame_map_is_of_function(map) ? map->functions.count : 1;

	for (size_t i = 0; i < count; i++)
		EACH (exit, first[i].exits)
			*PUSH(*exits) = *exit;
	return true;
}

/* In glibc for aarch64, the half of clone that a new thread runs has a symbol of its own. */
static bool is_thread_start(const struct analysis *analysis, const struct frame_map *map,
			    const struct frame_point *point)
{
	const struct frame_layout *layout = frame_map_layout(map, point);

	if (layout->return_address != LAYOUT_IN_REGISTER(analysis->isa->link_register) ||
	    layout->return_copy != LAYOUT_UNKNOWN)
		return false;

	const struct symbol *symbol =
		symbols_starting_at(module_symbols(analysis->module),
				    function_start(map, &map->functions.at[point->function]));

	return symbol && strcmp(symbol->name, "thread_start") == 0;
}

/* In a stripped file, its table still says that it has no caller from its first instruction on. */
static bool is_listed_as_outermost(const struct analysis *analysis, uint64_t vaddr)
{
	struct frame_rule rule;
	struct span span;

	return module_frame_rule(analysis->module, vaddr, &rule) &&
	       rule.registers[rule.return_register].place == PLACE_LOST &&
	       module_function_span(analysis->module, vaddr, &span) &&
	       module_frame_rule(analysis->module, span.start, &rule) &&
	       rule.registers[rule.return_register].place == PLACE_LOST;
}

enum finding analysis_frame_rule(struct analysis *analysis, const struct query *query,
				 struct frame_rule *rule)
{
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, query->vaddr, query->mode, &map);

	if (point && (is_thread_start(analysis, map, point) ||
		      is_listed_as_outermost(analysis, query->vaddr)))
		return FINDING_OUTERMOST;
	return point ? rule_at_point(map, point, query, rule) : FINDING_NONE;
}

enum finding analysis_frame_pointer_rule(struct analysis *analysis, const struct query *query,
					 struct frame_rule *rule)
{
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, query->vaddr, query->mode, &map);

	if (point && rule_by_frame_pointer(map, point, query, rule))
		return FINDING_RULE;
	/* A point that contradicts the code before it is from a guess that began in mid-function.
	 */
	if (query->interrupted || !map ||
	    (point && frame_map_layout(map, point)->return_copy != LAYOUT_UNKNOWN) ||
	    !follows_frame_record(map, query))
		return FINDING_NONE;
	rule_by_record(analysis->isa, rule);
	return FINDING_RULE;
}

enum finding analysis_onward_rule(struct analysis *analysis, const struct query *query,
				  struct frame_rule *rule)
{
	const struct frame_map *map;
	const struct frame_point *point = point_at(analysis, query->vaddr, query->mode, &map);
	const int32_t place = point && !map->functions.at[point->function].sp_varies
				      ? frame_map_layout(map, point)->return_address
				      : LAYOUT_UNKNOWN;

	/* A return address that the function has saved is not to be sought elsewhere. */
	if (!map || query->mode == MODE_UNKNOWN || place >= LAYOUT_IN_REGISTER(MAX_REGISTERS))
		return FINDING_NONE;
	return rule_from_return(map, query, rule);
}
