/* The functions of the C and C++ libraries that never return. What follows a call of one is often
 * the next function, and may be too short to show that by contradicting itself. */
#pragma once

#include "analysis/frame_map.h"
#include "elf/symbols.h"

/* Fills in the map's `no_return`. */
void no_return_list(struct frame_map *map, const struct symbols *symbols);

/* `target` has its mode bit. */
bool no_return_from(const struct frame_map *map, uint64_t target);
