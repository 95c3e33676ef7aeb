/* Finds a rule from the instructions around an address alone. This serves for code that keeps to no
 * compiler's conventions, so that no function could be mapped there. Only the map's code is used.
 */
#pragma once

#include "analysis/frame_map.h"
#include "unwind/methods.h"

/* Follows the code onward to a return. What that path takes from the stack and from the registers
 * gives the rule. */
enum finding rule_from_return(const struct frame_map *map, const struct query *query,
			      struct frame_rule *rule);

/* For a call: whether the nearest code before it that saves the link register sets up a frame
 * record. */
bool follows_frame_record(const struct frame_map *map, const struct query *query);
