/* The state in which code is entered at a function's first instruction. */
#pragma once

#include "analysis/frame_map.h"

/* The map must hold `entry`, which has its mode bit. */
void entry_state_init(struct abstract_state *state, const struct frame_map *map, uint64_t entry);
