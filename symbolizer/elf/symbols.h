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
	uint8_t binding;
	bool is_obsolete; /* It is kept for old programs. */
	bool is_marker;   /* It is a plain label whose name suggests the edge of something. */
	/* symbols_finish() sets the rest. */
	uint32_t first_alias, alias_count;
	uint32_t outer; /* The index, plus one, of the symbol whose extent it starts in, or 0. */
	uint64_t limit; /* For one with no size: its routine cannot reach past this. */
};

typedef VECTOR(struct symbol) symbol_list;

struct symbols {
	symbol_list list;    /* Once it is finished, it has no plain local labels. */
	symbol_list aliases; /* The other symbols at the addresses in `list`. */
	symbol_list labels;  /* Those with no size that are in no function, local ones included. */
	bool has_statics;    /* A table other than the dynamic one lists functions. */
	bool has_locals;     /* It lists static ones too. */
};

/* The names stay in `file`, which must outlive the table. */
void symbols_add(struct symbols *symbols, const struct elf_file *file);

/* Call after the last add. Leaves the best name for each address in the list. */
void symbols_finish(struct symbols *symbols);
void symbols_deinit(struct symbols *symbols);

/* The function that covers `vaddr` according to its size, or null. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t vaddr);

/* The function that starts at `vaddr`, whatever its size, or null. */
const struct symbol *symbols_starting_at(const struct symbols *symbols, uint64_t vaddr);

/* The same among the labels. */
const struct symbol *symbols_label_at(const struct symbols *symbols, uint64_t vaddr);

/* Where ARM code ('a'), Thumb code ('t'), aarch64 code ('x') or data ('d') begins. */
struct code_mark {
	uint64_t vaddr;
	char kind;
};

typedef VECTOR(struct code_mark) code_mark_list;

/* Adds the mapping symbols that apply to `span`, in order. A stripped file has none. */
void symbols_list_marks(const struct elf_file *file, struct span span, code_mark_list *marks);
