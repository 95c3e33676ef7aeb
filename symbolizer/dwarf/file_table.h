/* The quick pass over the source files in a line table's header. For this directory alone. */
#pragma once

#include "dwarf/reader.h"

/* The parts of a path, in order. Those that it does not need are empty. */
struct file_entry {
	const char *base, *directory, *name;
};

typedef VECTOR(struct file_entry) file_entry_list;

/* Adds the files of the table at `offset` in .debug_line. `compiled_in` is the unit's directory, or
 * null. Returns false if the table is damaged or unusual, and should be left to libdwarf. */
bool file_table_read(struct reader *reader, uint64_t offset, const char *compiled_in,
		     file_entry_list *entries);
