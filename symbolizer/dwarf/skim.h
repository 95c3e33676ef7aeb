/* The quick pass over DIEs, which reads them where they lie. libdwarf is slow at this, as it
 * allocates for every unit, DIE and attribute. A function here returns false if the data is damaged
 * or unusual, and die.h then asks libdwarf. For this directory alone. */
#pragma once

#include "dwarf/abbreviations.h"

/* One unit. */
struct skim {
	struct reader *reader;
	struct cursor in;     /* Over .debug_info, up to the unit's end. */
	uint64_t start, root; /* The offsets of its header and of its first DIE. */
	struct form_sizes sizes;
	struct abbreviations *abbreviations;
	uint64_t base, addr_base, rnglists_base, str_offsets_base;
};

struct skim_die {
	struct skim *unit;
	const struct shape *shape;
	uint64_t offset, values, end; /* Its children, if it has any, are at `end`. */
	unsigned tag;                 /* 0 ends a list of children. */
	bool has_children;
};

/* The unit that holds the byte at `offset`, or null if it is left to libdwarf. */
struct skim *skim_unit_at(struct reader *reader, uint64_t offset);

bool skim_read(struct skim *unit, uint64_t offset, struct skim_die *die);

/* Finds the offset that follows the DIE and all its children. */
bool skim_past(const struct skim_die *die, uint64_t *offset);

struct form_value skim_find(const struct skim_die *die, unsigned attribute);

/* These give the meaning of a value that is present. */
bool skim_number(struct form_value value, uint64_t *number);
bool skim_string(const struct skim *unit, struct form_value value, const char **text);
bool skim_address(const struct skim *unit, struct form_value value, uint64_t *address);
bool skim_reference(const struct skim *unit, struct form_value value, struct die_ref *target);

/* As reader_ranges. It may have added some spans when it fails. */
bool skim_ranges(const struct skim_die *die, span_list *spans);
