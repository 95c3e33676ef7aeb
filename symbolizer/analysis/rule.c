#include "analysis/rule.h"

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

/* Bases the CFA on the function's frame pointer, else on sp, else on any register that will do. */
static bool set_cfa(const struct instruction_set *isa, const struct mapped_function *function,
		    const struct frame_layout *layout, struct frame_rule *rule)
{
	int32_t offset = function->frame_pointer
				 ? layout->frame_pointers[function->frame_pointer - 1]
				 : LAYOUT_UNKNOWN;

	/* An epilogue can leave the frame pointer below sp, and a sample keeps no such value. */
	if (offset != LAYOUT_UNKNOWN && offset >= layout->sp) {
		rule->cfa_register = isa->frame_pointers[function->frame_pointer - 1];
	} else if (layout->sp != LAYOUT_UNKNOWN) {
		rule->cfa_register = isa->sp;
		offset = layout->sp;
	} else {
		rule->cfa_register = (uint32_t)layout->other_register;
		offset = layout->other_offset;
	}
	rule->cfa_offset = offset == LAYOUT_UNKNOWN ? 0 : -offset;
	return offset != LAYOUT_UNKNOWN;
}

enum finding rule_at_point(const struct frame_map *map, const struct frame_point *point,
			   const struct query *query, struct frame_rule *rule)
{
	const struct instruction_set *isa = map->code.isa;
	const struct frame_layout *layout = frame_map_layout(map, point);

	if (query->interrupted && point->condition != CONDITION_ALWAYS) {
		if (query->flags == FLAGS_UNKNOWN || !isa->condition_holds)
			return FINDING_NONE;
		if (!isa->condition_holds(point->condition, query->flags))
			layout = &map->layouts.at[point->layouts[1]];
	}

	const int32_t *place = layout->callee_saved;
	struct register_rule *link = &rule->registers[isa->link_register];

	*rule = (struct frame_rule){ .cfa_register = isa->sp,
				     .return_register = isa->link_register };
	*link = register_rule(isa, layout->return_address, isa->link_register);
	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		rule->registers[__builtin_ctz(left)] =
			register_rule(isa, *place++, __builtin_ctz(left));
	if (layout->saved_sp)
		rule->registers[isa->sp] = (struct register_rule){ PLACE_STACK, layout->saved_sp };
	/* A new thread makes its first call without having saved a return address. */
	if (layout->cloned && !query->interrupted && link->place != PLACE_STACK)
		return FINDING_OUTERMOST;
	return set_cfa(isa, &map->functions.at[point->function], layout, rule) ? FINDING_RULE
									       : FINDING_NONE;
}
