/* A unit's abbreviations, which the quick pass reads as it needs them. For this directory alone. */
#pragma once

#include "dwarf/forms.h"
#include "dwarf/reader.h"

#define SHAPE_MAX_UNFIXED 15
#define SHAPE_BUCKETS 64

/* A value lies `skip` bytes after the first `unfixed` values that have no fixed size. */
struct value_position {
	uint16_t unfixed, skip;
};

struct shape_attribute {
	uint16_t name, form;
	struct value_position position;
	int size; /* As from form_size(). */
	int64_t constant;
};

/* What an abbreviation says, in a form that is quick to use. */
struct shape {
	struct bytes bytes; /* Of the abbreviation. */
	unsigned tag, count;
	struct value_position end;
	bool has_children;
	uint8_t unfixed[SHAPE_MAX_UNFIXED]; /* The indices of those with no fixed size. */
	/* Where the search for an attribute starts, by its name modulo SHAPE_BUCKETS. */
	uint8_t first[SHAPE_BUCKETS];
	struct shape_attribute attributes[];
};

struct abbreviation {
	struct bytes bytes;        /* From its tag on. */
	const struct shape *shape; /* Null until a DIE uses it. */
};

struct abbreviations {
	struct reader *reader;
	struct form_sizes sizes;
	uint64_t start, end; /* Of those that are listed. */
	VECTOR(struct abbreviation) list;
	bool is_shared; /* Among several units. */
};

/* The table at an offset in .debug_abbrev, for one more unit. It lasts as the reader does. */
struct abbreviations *abbreviations_at(struct reader *reader, uint64_t offset,
				       struct form_sizes sizes);

const struct shape *abbreviations_read(struct abbreviations *table, uint64_t code);

/* `code` is not 0. Null if the abbreviation is damaged or unusual. It lasts as the reader does. */
static inline const struct shape *abbreviations_shape(struct abbreviations *table, uint64_t code)
{
	const struct shape *shape =
		code <= table->list.count ? table->list.at[code - 1].shape : NULL;

	return shape ? shape : abbreviations_read(table, code);
}

/* Frees the list of a table that only one unit uses. It is read again if it is needed. */
void abbreviations_trim(struct abbreviations *table);
