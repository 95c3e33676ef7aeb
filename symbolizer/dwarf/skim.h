/* The quick pass over DIEs, which reads them where they lie. libdwarf is slow at this, as it
 * allocates for every unit, DIE and attribute. A function here returns false if the data is damaged
 * or unusual, and die.h then asks libdwarf. For this directory alone. */
#pragma once

#include "dwarf/reader.h"

struct skim_shape;

struct skim_abbreviation {
	struct bytes bytes;             /* From its tag on. */
	const struct skim_shape *shape; /* Null until a DIE uses it. */
};

/* One unit. */
struct skim {
	struct reader *reader;
	struct cursor in;     /* Over .debug_info, up to the unit's end. */
	uint64_t start, root; /* The offsets of its header and of its first DIE. */
	unsigned version, offset_size, address_size;
	VECTOR(struct skim_abbreviation) abbreviations;
	uint64_t abbreviations_start, abbreviations_end; /* Of those, in .debug_abbrev. */
	uint64_t base, addr_base, rnglists_base, str_offsets_base;
};

struct skim_die {
	struct skim *unit;
	const struct skim_shape *shape;
	uint64_t offset, values, end; /* Its children, if it has any, are at `end`. */
	unsigned tag;                 /* 0 ends a list of children. */
	bool has_children;
};

/* An attribute's value as it is stored. For DW_FORM_string, that is its offset in .debug_info. */
struct skim_value {
	uint64_t number;
	unsigned form; /* 0 if the attribute is absent. */
};

/* The unit that holds the byte at `offset`, or null if it is left to libdwarf. */
struct skim *skim_unit_at(struct reader *reader, uint64_t offset);

/* Frees what can be read again. DIEs stay valid. */
void skim_trim(struct skim *unit);

bool skim_read(struct skim *unit, uint64_t offset, struct skim_die *die);

/* Finds the offset that follows the DIE and all its children. */
bool skim_past(const struct skim_die *die, uint64_t *offset);

struct skim_value skim_find(const struct skim_die *die, unsigned attribute);

/* A cursor at `offset` in one of the reader's sections. */
static inline struct cursor skim_cursor(const struct reader *reader, struct bytes section,
					uint64_t offset)
{
	struct cursor in = { section, 0, reader->sections.big_endian, false };

	cursor_bytes(&in, offset);
	return in;
}

/* Reads a value that is not a DIE's, and sets `in->bad` if its form is unknown. */
struct skim_value skim_take(const struct skim *unit, struct cursor *in, unsigned form);

/* These give the meaning of a value that is present. */
bool skim_number(struct skim_value value, uint64_t *number);
bool skim_string(const struct skim *unit, struct skim_value value, const char **text);
bool skim_address(const struct skim *unit, struct skim_value value, uint64_t *address);
bool skim_reference(const struct skim *unit, struct skim_value value, struct die_ref *target);

/* As reader_ranges. It may have added some spans when it fails. */
bool skim_ranges(const struct skim_die *die, span_list *spans);
