/* Turns what a frame map holds for an instruction into the rule that the unwinder follows. */
#pragma once

#include "analysis/frame_map.h"
#include "unwind/methods.h"

/* `point` is that of the instruction that `query` asks about. */
enum finding rule_at_point(const struct frame_map *map, const struct frame_point *point,
			   const struct query *query, struct frame_rule *rule);

/* A rule that needs neither sp nor the frame's size. It goes by the frame record, or else by a
 * return address that is still in a register. */
enum finding rule_by_frame_pointer(const struct frame_map *map, const struct frame_point *point,
				   const struct query *query, struct frame_rule *rule);

/* The rule for a frame of which only the frame record is known. */
void rule_by_record(const struct instruction_set *isa, struct frame_rule *rule);
