/* Names, files, lines and inlined calls, from a Go binary's table of functions. */
#pragma once

#include "dwarf/source_frame.h"
#include "elf/symbols.h"
#include "go/table.h"

/* Adds each function at whose start there is no symbol yet. */
void go_add_symbols(const struct go_table *table, struct symbols *symbols);

struct go_source {
	const struct go_table *table;
	const struct go_tree_layout *trees; /* Null if inlined calls cannot be named. */
	uint64_t data_base;
};

/* `table` must outlive the result, which owns nothing. */
struct go_source go_source_of(const struct go_table *table);

/* Stores the frames at `vaddr`, innermost inlined call first, and returns how many. */
size_t go_source_frames(const struct go_source *source, uint64_t vaddr,
			struct source_frame frames[MAX_SOURCE_FRAMES]);
