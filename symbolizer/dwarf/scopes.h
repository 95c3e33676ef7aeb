/* The functions of one unit, and the calls inlined into them. For this directory alone. */
#pragma once

#include "dwarf/die.h"
#include "dwarf/source_frame.h"

#define SCOPES_MAX_NESTING 256

/* A range of code that belongs to one DIE. */
struct scope {
	uint64_t start, end;
	uint64_t die;
	uint64_t entry;       /* Where the DIE's first range starts. */
	struct die_ref named; /* Where the search for its name starts. */
	uint32_t call_file, call_line;
	uint16_t depth; /* Of inlining. */
	bool has_call_file;
};

typedef VECTOR(struct scope) scope_list;

struct scopes {
	struct reader *reader;
	uint64_t unit; /* The offset of the root DIE. */
	uint64_t base; /* The root's low pc. */
	uint64_t language;
	const struct elf_file *file;

	enum {
		SCOPES_UNREAD,
		SCOPES_OUTERMOST,
		SCOPES_ALL
	} state;
	scope_list functions, codeless;
	bool has_codeless;
	uint64_t listed_for; /* The function whose calls `inlined` holds. */
	scope_list inlined;
};

/* `file` says where code can be. */
void scopes_init(struct scopes *scopes, const struct die *root, const struct elf_file *file);

/* Switches from a skeleton unit to its split unit, before the first look-up. */
void scopes_use_split(struct scopes *scopes, const struct die *root);

/* Frees the list of inlined calls. */
void scopes_trim(struct scopes *scopes);

/* The functions that cover `vaddr`: more than one if gold has folded them. Null if there is none.
 * They last until the next call. */
const struct scope *scopes_functions_at(struct scopes *scopes, uint64_t vaddr, size_t *count);

/* Stores `function` and then the calls that were inlined into it at `vaddr`, and returns how many.
 * They last until the next call. */
size_t scopes_at(struct scopes *scopes, const struct scope *function, uint64_t vaddr,
		 const struct scope *chain[MAX_SOURCE_FRAMES]);

/* The functions that are defined but have no code in the file. One whose code the linker dropped
 * still has a range of that size. */
const scope_list *scopes_codeless(struct scopes *scopes);

/* Whether a DIE with this tag is a part of its function's code. */
bool scopes_tag_is_block(unsigned tag);
