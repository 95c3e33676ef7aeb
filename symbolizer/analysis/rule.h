/* Turns what a frame map holds for an instruction into the rule that the unwinder follows. */
#pragma once

#include "analysis/frame_map.h"
#include "unwind/methods.h"

/* `point` is that of the instruction that `query` asks about. */
enum finding rule_at_point(const struct frame_map *map, const struct frame_point *point,
			   const struct query *query, struct frame_rule *rule);
