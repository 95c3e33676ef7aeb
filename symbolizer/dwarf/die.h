/* A DIE, as the quick pass of skim.h reads it, or else as libdwarf does. It is a plain value, with
 * nothing to free. What cannot be read counts as absent. For this directory alone. */
#pragma once

#include "dwarf/skim.h"

struct die {
	struct reader *reader;
	uint64_t offset;
	unsigned tag;
	/* Private. */
	struct skim_die skimmed; /* Its unit is null if libdwarf reads the DIE. */
	uint64_t past_children;  /* 0 until they have been walked. */
};

bool die_at(struct reader *reader, uint64_t offset, struct die *die);

/* Takes over a DIE from libdwarf. Returns false if `handle` is null. */
bool die_adopt(struct reader *reader, Dwarf_Die handle, struct die *die);

/* libdwarf's own DIE, or null. It lasts until the reader is next used for another DIE. */
Dwarf_Die die_handle(const struct die *die);

/* Stores the root of the reader's next unit. */
bool die_next_unit(struct reader *reader, struct die *root);

/* Moves `child` on to the parent's next child, or to its first if `child` is zeroed. */
bool die_next_child(struct die *parent, struct die *child);

/* Stores the DIE that an attribute refers to. It may be another reader's. On failure, `target` is
 * left as it was. */
bool die_follow(const struct die *die, Dwarf_Half attribute, struct die *target);

/* Moves on to the next DIE that describes the same thing: its origin, or its specification. */
bool die_go_to_origin(struct die *die);

/* Where the search for its name may start: at its origin if it adds nothing to that. */
struct die_ref die_origin(const struct die *die);

/* The offset of its unit's root, or 0. */
uint64_t die_unit(const struct die *die);
unsigned die_version(const struct die *die);

/* Null if it is absent or empty. It lasts as the reader does. */
const char *die_string(const struct die *die, Dwarf_Half attribute);
bool die_number(const struct die *die, Dwarf_Half attribute, uint64_t *number);
uint64_t die_address(const struct die *die, Dwarf_Half attribute);
bool die_flag(const struct die *die, Dwarf_Half attribute);

/* Adds the code that it covers. `base` is its unit's low pc. */
void die_ranges(const struct die *die, uint64_t base, span_list *spans);
