/* One compilation unit, and the frames that it gives an address. For this directory alone. */
#pragma once

#include "dwarf/describe.h"
#include "dwarf/line_table.h"

struct unit {
	struct file_numbering files; /* Its root DIE in the main file. */
	bool loaded, has_lines;
	/* With link-time optimization, the code is in a unit of its own, apart from all
	 * definitions. It is known once the unit is loaded. */
	bool is_link_time;
	struct line_table lines;
	struct scopes scopes;
	address_list codeless_keys; /* For folding.c: a key for each function with no code. */
	/* A split unit's file, and a second reader of the main file to tie it to. The first reader
	 * cannot serve: once its units have been listed, libdwarf gives wrong addresses. */
	struct reader *split, *anchor;
};

/* Frees its larger tables, which are read again if they are needed. */
void unit_trim(struct unit *unit);

/* Stores the frames that `function` has at `vaddr`, and returns how many. With no function, there
 * is one frame if the line table knows the address. */
size_t unit_frames(struct unit *unit, const struct scope *function, uint64_t vaddr,
		   struct source_frame frames[MAX_SOURCE_FRAMES]);

/* Gives `frame`, the innermost one at `vaddr`, its file and line. If the line table has the address
 * once for each of several folded functions, takes the row that follows the frame's declaration
 * most closely. Returns false if there is no such row. */
bool unit_set_line(struct unit *unit, uint64_t vaddr, struct source_frame *frame);
