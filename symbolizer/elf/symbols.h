/* The functions that symbol tables list, by address. A zeroed `struct symbols` is empty. */
#pragma once

#include "elf/dynamic.h"

struct symbol {
	uint64_t start;   /* With no Thumb bit. */
	uint64_t size;    /* 0 if the table does not say. */
	const char *name; /* May end in a version, after an @. */
	const char *file; /* The source file of a static function, or null. */
	bool thumb, is_ifunc;
	bool is_function;   /* False for a plain label, whose `thumb` means nothing. */
	uint8_t alias_rank; /* Among aliases, the lowest is shown. */
};

struct symbols {
	VECTOR(struct symbol) list;
	bool has_statics;
};

/* The names stay in `file`, which must outlive the table. */
void symbols_add(struct symbols *symbols, const struct elf_file *file);

/* Call after the last add. Keeps one name per address. */
void symbols_finish(struct symbols *symbols);
void symbols_deinit(struct symbols *symbols);

/* The function that covers `vaddr` according to its size, or null. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t vaddr);

/* The function that starts at `vaddr`, whatever its size, or null. */
const struct symbol *symbols_starting_at(const struct symbols *symbols, uint64_t vaddr);

/* Where ARM code ('a'), Thumb code ('t'), aarch64 code ('x') or data ('d') begins. */
struct code_mark {
	uint64_t vaddr;
	char kind;
};

typedef VECTOR(struct code_mark) code_mark_list;

/* Adds the mapping symbols that apply to `span`, in order. A stripped file has none. */
void symbols_list_marks(const struct elf_file *file, struct span span, code_mark_list *marks);
