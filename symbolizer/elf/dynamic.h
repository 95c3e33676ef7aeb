/* The tables that the loader uses. They are found through PT_DYNAMIC, so no section headers are
 * needed. */
#pragma once

#include "elf/file.h"

/* The value of the first entry with `tag`, or 0. */
uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag);

struct symbol_source {
	struct cursor entries;
	struct bytes names;
};

struct elf_symbol {
	const char *name;
	uint64_t value, size;
	unsigned type, binding, section;
};

/* Both are empty if the file has no such table. */
struct symbol_source elf_dynamic_symbols(const struct elf_file *file);
struct symbol_source elf_static_symbols(const struct elf_file *file);

/* False past the end of the table. */
bool elf_symbol_at(const struct elf_file *file, const struct symbol_source *source, uint64_t index,
		   struct elf_symbol *symbol);

/* A word that the loader fills with a function's address. */
struct import {
	uint64_t slot;
	const char *name;  /* Null for an ifunc in the same file. */
	uint64_t resolver; /* That ifunc's resolver function. */
};

typedef VECTOR(struct import) import_list;

/* Adds the imports, sorted by slot. */
void elf_list_imports(const struct elf_file *file, import_list *imports);
