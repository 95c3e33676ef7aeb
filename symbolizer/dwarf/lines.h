/* A unit's line table and its list of source files. For this folder alone. */
#pragma once

#include "dwarf/reader.h"

struct line_row {
	uint64_t start, end;
	const char *file;
	unsigned line;
};

typedef VECTOR(struct line_row) line_table;

/* Leaves out what the linker discarded: sequences that start outside the code of `file`. */
void lines_read(struct reader *reader, Dwarf_Die unit, const struct elf_file *file,
		line_table *table);

const struct line_row *lines_find(const line_table *table, uint64_t vaddr);

/* The source file that `number` stands for in the unit at `unit_offset`, or null. */
const char *lines_file_name(struct reader *reader, uint64_t unit_offset, uint64_t number);
