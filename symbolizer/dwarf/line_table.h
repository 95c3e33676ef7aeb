/* The rows of a line table, by address. For this directory alone. */
#pragma once

#include "elf/file.h"

struct line_row {
	uint64_t start;
	uint32_t file, line, discriminator;
};

/* Rows of one sequence that follow each other with no gap. */
struct line_run {
	uint64_t start, end;
	size_t first, count;
};

struct line_table {
	const struct elf_file *file;
	VECTOR(struct line_row) rows;
	VECTOR(struct line_run) runs;
	struct line_row last;           /* Its end is not known yet. */
	bool is_open, is_live, has_run; /* These describe the current sequence. */
};

/* `file` must outlive the table. */
void line_table_init(struct line_table *table, const struct elf_file *file);

/* Adds the line program's next row. A sequence that starts outside the file's code was discarded by
 * the linker, and is left out. */
void line_table_add(struct line_table *table, struct line_row row, bool ends_sequence);
void line_table_finish(struct line_table *table);
void line_table_clear(struct line_table *table);

const struct line_row *line_table_find(const struct line_table *table, uint64_t vaddr);

/* Folded functions have a sequence each for the same code. This looks in one of them, counting from
 * 0, and returns null if there are no more. */
const struct line_row *line_table_find_copy(const struct line_table *table, uint64_t vaddr,
					    size_t copy);

/* Runs the line program at `offset` in .debug_line. This is about ten times as fast as libdwarf,
 * which allocates each row. Returns false if the program is damaged or unusual, and should be left
 * to libdwarf. */
bool line_table_decode(struct line_table *table, struct bytes section, uint64_t offset);

/* 0 if there is no table at `offset`. */
unsigned line_table_version(struct bytes section, bool big_endian, uint64_t offset);
