/* The functions of the C and C++ libraries that never return. What follows a call of one is often
 * the next function, and may be too short to show that by contradicting itself. */
#pragma once

#include "analysis/frame_map.h"

/* `target` has its mode bit. The map of one function has no need to know, and gets false. */
bool no_return_from(const struct frame_map *map, uint64_t target);
