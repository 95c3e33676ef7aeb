/* Maps a file's code one part at a time, as addresses are asked for. A part is a few KiB of whole
 * functions. Its bounds and its map follow from the file alone, so no answer depends on what was
 * asked before. */
#pragma once

#include "analysis/frame_map.h"

struct parts;

/* For the code of `module` that is `within` that span, in which most functions may have no symbol.
 * Null if that code cannot be read. The arguments must outlive the result. */
struct parts *parts_open(const struct instruction_set *isa, struct module *module,
			 struct span within);

/* `parts` may be null. */
void parts_close(struct parts *parts);

/* The map that knows `vaddr` best, or null if that is outside the code. */
const struct frame_map *parts_map_for(struct parts *parts, uint64_t vaddr);
