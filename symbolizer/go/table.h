/* The table of functions that Go's runtime keeps for its own tracebacks, known as .gopclntab.
 * Stripping leaves it in place. Addresses are link-time ones, and strings last as long as the file.
 */
#pragma once

#include "go/pointers.h"

#define GO_LONGEST_NAME 65535

/* Named after the release that brought it in. */
enum go_layout {
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

struct go_table {
	const struct elf_file *file;
	struct go_pointers pointers;
	enum go_layout layout;
	/* The runtime's description of the module, its `moduledata`, or 0. Only found from 1.18. */
	uint64_t module_data;
	/* Where each function starts, and then where the last one ends, in rising order. */
	address_list entries;
	/* The rest is private. Offsets count from the header. */
	struct cursor bytes;
	uint64_t header, text;
	uint64_t names, units, files, values, records, index;
	unsigned quantum; /* The unit of a distance in code. */
};

/* The pc-value tables, each of which gives a number for every instruction. */
enum go_values {
	GO_FRAME_SIZES,
	GO_FILES,
	GO_LINES,
	GO_VALUES,
};

struct go_function {
	struct span span;           /* It includes the padding that follows. */
	const char *name;           /* Null if the table is damaged. */
	uint32_t values[GO_VALUES]; /* 0 where it has none, as for C code. */
	unsigned first_line;        /* 0 before Go 1.20. */
	bool writes_sp; /* In ways that its frame sizes leave out. Always false before Go 1.17. */
	/* The rest is private. */
	uint32_t unit, extra_values, data_count;
	uint64_t extras;
};

/* Returns null if the file has no Go code, or else with a notice if its table cannot be read.
 * `file` must outlive the result. */
struct go_table *go_table_open(const struct elf_file *file, struct notices *notices);
void go_table_close(struct go_table *table);

static inline size_t go_function_count(const struct go_table *table)
{
	return table->entries.count - 1;
}

struct go_function go_function_number(const struct go_table *table, size_t number);

/* `table` may be null. */
bool go_function_at(const struct go_table *table, uint64_t vaddr, struct go_function *function);

/* Where its code ends, and the padding starts. */
uint64_t go_function_end(const struct go_table *table, const struct go_function *function);

/* The function's further pc-value table of that index, or 0. */
uint32_t go_function_values(const struct go_table *table, const struct go_function *function,
			    unsigned index);

/* The address of the function's data of that index, or 0. From 1.18, it counts from `base`. */
uint64_t go_function_data(const struct go_table *table, const struct go_function *function,
			  unsigned index, uint64_t base);

/* Goes through a pc-value table, one stretch of code with the same value at a time. */
struct go_run {
	uint64_t end;
	int32_t value;
	/* The rest is private. */
	struct cursor in;
	struct span function;
	unsigned quantum;
};

struct go_run go_runs(const struct go_table *table, const struct go_function *function,
		      uint32_t values);
bool go_next_run(struct go_run *run);

/* False if the pc-value table does not cover `vaddr`. */
bool go_value_at(const struct go_table *table, const struct go_function *function, uint32_t values,
		 uint64_t vaddr, int32_t *value);

/* Both return null for a number that leads to no string. */
const char *go_name(const struct go_table *table, uint32_t offset);
const char *go_file_name(const struct go_table *table, const struct go_function *function,
			 int32_t number);
