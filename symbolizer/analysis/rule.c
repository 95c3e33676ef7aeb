#include "analysis/rule.h"

#include "dwarf/stretch.h"

/* The most instructions that a new thread runs before its first call. */
#define LONGEST_THREAD_START 8

_Static_assert(MAX_REGISTERS <= RULE_REGISTERS, "A rule has room for every register.");

/* `place` is where a layout says that the caller's register `number` is. */
static struct register_rule register_rule(const struct instruction_set *isa, int32_t place,
					  int number)
{
	if (place == LAYOUT_UNKNOWN)
		return (struct register_rule){ PLACE_LOST, 0 };
	if (place == LAYOUT_IN_REGISTER(number))
		return (struct register_rule){ PLACE_UNCHANGED, 0 };
	if (place < LAYOUT_IN_REGISTER(isa->register_count))
		return (struct register_rule){ PLACE_REGISTER, place - LAYOUT_IN_REGISTER(0) };
	return (struct register_rule){ PLACE_STACK, place };
}

static bool set_cfa(struct frame_rule *rule, unsigned number, int32_t offset)
{
	if (offset == LAYOUT_UNKNOWN)
		return false;
	rule->cfa_register = number;
	rule->cfa_offset = -offset;
	return true;
}

/* An epilogue can leave the frame pointer below sp, and a sample keeps no such value. */
static bool set_cfa_by_frame_pointer(const struct instruction_set *isa,
				     const struct frame_layout *layout, unsigned index,
				     struct frame_rule *rule)
{
	return layout->frame_pointers[index] >= layout->sp &&
	       set_cfa(rule, isa->frame_pointers[index], layout->frame_pointers[index]);
}

/* Bases the CFA on a frame pointer, else on sp, else on whatever will do. */
static bool choose_cfa(const struct instruction_set *isa, const struct mapped_function *function,
		       const struct frame_layout *layout, struct frame_rule *rule)
{
	/* Some generated code has its callees pop their arguments, which sp does not show here. */
	if ((layout->has_record && set_cfa_by_frame_pointer(isa, layout, 0, rule)) ||
	    (function->frame_pointer &&
	     set_cfa_by_frame_pointer(isa, layout, function->frame_pointer - 1u, rule)) ||
	    set_cfa(rule, isa->sp, layout->sp))
		return true;
	if (layout->anchor == LAYOUT_UNKNOWN)
		return set_cfa(rule, (unsigned)layout->other_register, layout->other_offset);
	rule->cfa_is_loaded = true;
	rule->cfa_slot = layout->anchor;
	return set_cfa(rule, isa->sp, layout->anchor_target);
}

/* Null if the layout depends on flags that are not known. */
static const struct frame_layout *
layout_at(const struct frame_map *map, const struct frame_point *point, const struct query *query)
{
	const struct instruction_set *isa = map->code.isa;

	if (!query->interrupted || point->condition == CONDITION_ALWAYS)
		return frame_map_layout(map, point);
	if (query->flags == FLAGS_UNKNOWN || !isa->condition_holds)
		return NULL;
	return &map->layouts
			.at[point->layouts[!isa->condition_holds(point->condition, query->flags)]];
}

/* Fills in all of the rule but its CFA. */
static void place_registers(const struct instruction_set *isa, const struct frame_layout *layout,
			    bool trusts_link, struct frame_rule *rule)
{
	const int32_t *place = layout->callee_saved;
	const bool by_copy = !trusts_link && layout->return_copy != LAYOUT_UNKNOWN;

	*rule = (struct frame_rule){ .cfa_register = isa->sp,
				     .stretch = (uint8_t)layout->stretch,
				     .return_register = isa->link_register };
	rule->registers[isa->link_register] = register_rule(
		isa, by_copy ? layout->return_copy : layout->return_address, isa->link_register);
	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		rule->registers[__builtin_ctz(left)] =
			register_rule(isa, *place++, __builtin_ctz(left));
	if (layout->saved_sp)
		rule->registers[isa->sp] = (struct register_rule){ PLACE_STACK, layout->saved_sp };
}

/* Returns the layout that applies to the query, with its registers placed in `rule`, or null. */
static const struct frame_layout *begin_rule(const struct frame_map *map,
					     const struct frame_point *point,
					     const struct query *query, struct frame_rule *rule)
{
	const struct frame_layout *layout = layout_at(map, point, query);
	const bool trusts_link =
		query->interrupted && !map->functions.at[point->function].returns_by_copy;

	if (layout)
		place_registers(map->code.isa, layout, trusts_link, rule);
	return layout;
}

/* With no CFA, the return address may still be in a register. The caller's sp then stays unknown.
 */
static enum finding do_without_cfa(struct frame_rule *rule)
{
	for (unsigned i = 0; i < RULE_REGISTERS; i++)
		if (rule->registers[i].place == PLACE_STACK)
			rule->registers[i] = (struct register_rule){ PLACE_LOST, 0 };
	rule->cfa_is_lower_bound = true;
	rule->stretch = 0;
	return rule->registers[rule->return_register].place == PLACE_LOST ? FINDING_NONE
									  : FINDING_RULE;
}

void rule_by_record(const struct instruction_set *isa, struct frame_rule *rule)
{
	const int32_t word = isa->word_size;

	*rule = (struct frame_rule){ .cfa_register = isa->frame_pointers[0],
				     .cfa_offset = 2 * word,
				     .cfa_is_lower_bound = true,
				     .return_register = isa->link_register };
	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		rule->registers[__builtin_ctz(left)].place = PLACE_LOST;
	rule->registers[isa->frame_pointers[0]] = (struct register_rule){ PLACE_STACK, -2 * word };
	rule->registers[isa->link_register] = (struct register_rule){ PLACE_STACK, -word };
}

/* Whether the code at the query makes a call before it branches or returns. */
static bool leads_to_call(const struct frame_map *map, const struct frame_point *point,
			  const struct query *query)
{
	uint64_t at = query->vaddr | point->mode;

	for (unsigned i = 0; i < LONGEST_THREAD_START && frame_map_point(map, at); i++) {
		const struct instruction each = frame_map_decode(map, at);

		if (is_conditional(&each) || each.operation == OP_IF_THEN ||
		    (each.operation == OP_LOAD && transfers(&each, map->code.isa->pc)))
			break;
		if (each.operation >= OP_BRANCH)
			return each.operation == OP_CALL || each.operation == OP_CALL_REGISTER;
		at += each.size;
	}
	return false;
}

/* A new thread makes its first call without having saved a return address. Until then the link
 * register holds its parent's. */
static bool is_new_thread(const struct frame_map *map, const struct frame_point *point,
			  const struct query *query, const struct frame_rule *rule)
{
	const int32_t link = rule->registers[map->code.isa->link_register].place;

	return link != PLACE_STACK &&
	       (!query->interrupted || link == PLACE_LOST || leads_to_call(map, point, query));
}

enum finding rule_at_point(const struct frame_map *map, const struct frame_point *point,
			   const struct query *query, struct frame_rule *rule)
{
	const struct instruction_set *isa = map->code.isa;
	const struct mapped_function *function = &map->functions.at[point->function];
	const struct frame_layout *layout = begin_rule(map, point, query, rule);

	if (!layout)
		return FINDING_NONE;
	if (layout->cloned && is_new_thread(map, point, query, rule))
		return FINDING_OUTERMOST;
	if (function->sp_varies || !choose_cfa(isa, function, layout, rule))
		return FINDING_NONE;
	stretch_drop_if_unused(rule);
	return FINDING_RULE;
}

enum finding rule_by_frame_pointer(const struct frame_map *map, const struct frame_point *point,
				   const struct query *query, struct frame_rule *rule)
{
	const struct instruction_set *isa = map->code.isa;
	const struct mapped_function *function = &map->functions.at[point->function];
	const struct frame_layout *layout = begin_rule(map, point, query, rule);

	if (!layout)
		return FINDING_NONE;
	/* A register that only happens to point into the frame may differ on another path. */
	if (!layout->has_record)
		return query->interrupted && (function->sp_varies || layout->sp == LAYOUT_UNKNOWN ||
					      layout->sp > 0 || layout->stretch)
			       ? do_without_cfa(rule)
			       : FINDING_NONE;

	const bool has_cfa = set_cfa_by_frame_pointer(isa, layout, 0, rule);

	stretch_drop_if_unused(rule);
	if (!has_cfa || rule->stretch || function->sp_varies)
		rule_by_record(isa, rule);
	return FINDING_RULE;
}
