/* A unit's line table and its list of source files. For this directory alone. */
#pragma once

#include "dwarf/die.h"
#include "dwarf/line_table.h"

void lines_read(const struct die *unit, struct line_table *table);

/* The source file that `number` stands for in the unit at `unit_offset`, or null. */
const char *lines_file_name(struct reader *reader, uint64_t unit_offset, uint64_t number);

/* Frees that unit's list of files. The names that it has given stay valid. */
void lines_forget_files(struct reader *reader, uint64_t unit_offset);
