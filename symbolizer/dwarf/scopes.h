/* The functions of one unit, and the calls that were inlined into them. For this folder alone. */
#pragma once

#include "dwarf/skim.h"

#define SCOPES_MAX_NESTING 256

/* A stretch of code that belongs to one DIE. */
struct scope {
	uint64_t start, end;
	uint64_t die;
	uint64_t entry;         /* Where the DIE's first stretch starts. */
	struct die_place named; /* The DIE to start from, for its name. */
	uint32_t call_file, call_line;
	uint16_t depth; /* Of inlining. */
	bool has_call_file;
};

typedef VECTOR(struct scope) scope_list;

/* The caller fills the first five members, and zeroes the rest. */
struct scopes {
	struct reader *reader;
	uint64_t unit, header;
	uint64_t base;
	const struct elf_file *file;

	enum {
		SCOPES_UNREAD,
		SCOPES_OUTERMOST,
		SCOPES_ALL
	} state;
	struct skim skim;
	bool is_skimmed;
	uint64_t language; /* Plus one, once it has been read. */
	scope_list functions;
	uint64_t listed_for; /* The function that `inlined` is of. */
	scope_list inlined;
};

/* Stores the function at `vaddr` and then the calls that were inlined there, and returns how many.
 * They last until the next call. */
size_t scopes_at(struct scopes *scopes, uint64_t vaddr, const struct scope **chain, size_t max);
