/* The part of skim.h that finds units, DIEs and attributes. */
#include "dwarf/skim.h"

#include <string.h>

#define NOT_FIXED (-1)
#define MAX_ATTRIBUTES 64
#define MAX_UNFIXED 15
#define NAME_BUCKETS 64
#define PREFETCH_AHEAD 1024

/* A value lies `skip` bytes after those of the first `unfixed` attributes that have no fixed size.
 */
struct position {
	uint16_t unfixed, skip;
};

struct skim_attribute {
	uint16_t name, form;
	struct position position;
	int size;
	int64_t constant;
};

/* What an abbreviation says, in a form that is quick to use. */
struct skim_shape {
	struct bytes bytes; /* Of the abbreviation. */
	unsigned tag, count;
	struct position end;
	bool has_children;
	uint8_t unfixed[MAX_UNFIXED];
	/* Where the search for an attribute starts, by its name modulo NAME_BUCKETS. */
	uint8_t first[NAME_BUCKETS];
	struct skim_attribute attributes[];
};

static int size_of_form(const struct skim *unit, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return (int)unit->address_size;
	case DW_FORM_ref_addr:
		return (int)(unit->version == 2 ? unit->address_size : unit->offset_size);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return (int)unit->offset_size;
	default:
		return NOT_FIXED;
	}
}

static uint64_t read_unfixed(struct cursor *in, unsigned form)
{
	const size_t start = in->offset;

	switch (form) {
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
		return cursor_uleb(in);
	case DW_FORM_sdata:
		return (uint64_t)cursor_sleb(in);
	case DW_FORM_string:
		cursor_string(in);
		return start;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_bytes(in, cursor_uleb(in));
		return 0;
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_bytes(in, cursor_unsigned(in, form == DW_FORM_block1   ? 1
						     : form == DW_FORM_block2 ? 2
									      : 4));
		return 0;
	default:
		in->bad = true;
		return 0;
	}
}

struct skim_value skim_take(const struct skim *unit, struct cursor *in, unsigned form)
{
	const int size = size_of_form(unit, form);

	if (size > 8)
		cursor_bytes(in, (size_t)size);
	if (size == NOT_FIXED)
		return (struct skim_value){ read_unfixed(in, form), form };
	return (struct skim_value){ size && size <= 8 ? cursor_unsigned(in, (size_t)size) : 0,
				    form };
}

/* Reads what follows an abbreviation's code. It ends with two zeros, which is much quicker to find
 * than to parse. If there are three, the first is an implicit constant or the last ends the table.
 */
static struct bytes take_abbreviation(struct cursor *in)
{
	const size_t start = in->offset;

	cursor_uleb(in);
	cursor_bytes(in, 1);
	do
		cursor_string(in);
	while (cursor_unsigned(in, 1));
	if (cursor_remaining(in) && !in->bytes.data[in->offset])
		in->offset++;
	return (struct bytes){ in->bytes.data + start, in->offset - start };
}

/* Producers number their abbreviations from 1, so they are listed only up to the one needed. */
static bool list_abbreviations(struct skim *unit, uint64_t code)
{
	while (unit->abbreviations.count < code) {
		struct cursor in = skim_cursor(unit->reader, unit->reader->sections.abbrev,
					       unit->abbreviations_end);

		if (cursor_uleb(&in) != unit->abbreviations.count + 1)
			return false;

		const struct bytes bytes = take_abbreviation(&in);

		if (in.bad)
			return false;
		PUSH(unit->abbreviations)->bytes = bytes;
		unit->abbreviations_end = in.offset;
	}
	return true;
}

static struct skim_shape *read_shape(const struct skim *unit, struct bytes bytes)
{
	struct cursor in = { .bytes = bytes };
	struct skim_attribute attributes[MAX_ATTRIBUTES];
	struct skim_shape made = { bytes, .tag = (unsigned)cursor_uleb(&in) };

	memset(made.first, MAX_ATTRIBUTES, sizeof(made.first));
	made.has_children = cursor_unsigned(&in, 1);
	for (uint64_t name; (name = cursor_uleb(&in));) {
		const uint64_t form = cursor_uleb(&in);
		const int size = size_of_form(unit, form);
		const int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(&in) : 0;

		if (made.count == MAX_ATTRIBUTES || made.end.unfixed == MAX_UNFIXED ||
		    MAX(name, form) > UINT16_MAX)
			return NULL;
		attributes[made.count] = (struct skim_attribute){ (uint16_t)name, (uint16_t)form,
								  made.end, size, constant };
		made.first[name % NAME_BUCKETS] =
			(uint8_t)MIN(made.first[name % NAME_BUCKETS], made.count);
		if (size == NOT_FIXED)
			made.unfixed[made.end.unfixed++] = (uint8_t)made.count;
		made.end.skip = size == NOT_FIXED ? 0 : (uint16_t)(made.end.skip + size);
		made.count++;
	}
	if (cursor_uleb(&in) || in.bad || !made.tag)
		return NULL;

	const size_t size = made.count * sizeof(*attributes);
	struct skim_shape *shape = pool_allocate(&unit->reader->pool, sizeof(*shape) + size);

	*shape = made;
	memcpy(shape->attributes, attributes, size);
	return shape;
}

/* The units of a file have most of their shapes in common. */
static const struct skim_shape *find_shape(struct skim *unit, uint64_t code)
{
	if (!list_abbreviations(unit, code))
		return NULL;

	struct skim_abbreviation *abbreviation = &unit->abbreviations.at[code - 1];
	const struct bytes bytes = abbreviation->bytes;
	const uint64_t sizes = unit->version << 16 | unit->offset_size << 8 | unit->address_size;
	union map_value *slot =
		map_slot(&unit->reader->shapes, hash_bytes(bytes.data, bytes.size), sizes);
	const struct skim_shape *known = slot->pointer;

	if (!known || !bytes_equal(known->bytes, bytes))
		slot->pointer = read_shape(unit, bytes);
	return abbreviation->shape = slot->pointer;
}

static inline const struct skim_shape *shape_of(struct skim *unit, uint64_t code)
{
	const struct skim_shape *shape =
		code <= unit->abbreviations.count ? unit->abbreviations.at[code - 1].shape : NULL;

	return shape ? shape : find_shape(unit, code);
}

void skim_trim(struct skim *unit)
{
	RELEASE(unit->abbreviations);
	unit->abbreviations_end = unit->abbreviations_start;
}

/* Moves from a DIE's first value to `position`. */
static inline void seek(struct cursor *in, const struct skim_shape *shape, struct position position)
{
	for (unsigned i = 0; i < position.unfixed; i++) {
		const struct skim_attribute *passed = &shape->attributes[shape->unfixed[i]];

		cursor_bytes(in, passed->position.skip);
		read_unfixed(in, passed->form);
	}
	cursor_bytes(in, position.skip);
}

bool skim_read(struct skim *unit, uint64_t offset, struct skim_die *die)
{
	struct cursor in = unit->in;

	in.offset = (size_t)MIN(offset, in.bytes.size);
	__builtin_prefetch(in.bytes.data + MIN(in.offset + PREFETCH_AHEAD, in.bytes.size));

	/* A unit may end without closing its lists of children. */
	const uint64_t code = cursor_remaining(&in) ? cursor_uleb(&in) : 0;
	const struct skim_shape *shape = code ? shape_of(unit, code) : NULL;

	*die = (struct skim_die){ unit, shape, offset, in.offset, in.offset, 0, false };
	if (!shape)
		return !code;
	seek(&in, shape, shape->end);
	die->end = in.offset;
	die->tag = shape->tag;
	die->has_children = shape->has_children;
	return !in.bad;
}

struct skim_value skim_find(const struct skim_die *die, unsigned attribute)
{
	const struct skim_shape *shape = die->shape;
	unsigned index = shape->first[attribute % NAME_BUCKETS];

	while (index < shape->count && shape->attributes[index].name != attribute)
		index++;
	if (index >= shape->count)
		return (struct skim_value){ 0 };

	const struct skim_attribute *found = &shape->attributes[index];
	struct cursor in = die->unit->in;

	if (!found->size || found->size > 8)
		return (struct skim_value){ (uint64_t)found->constant, found->form };
	in.offset = (size_t)die->values;
	seek(&in, shape, found->position);
	return (struct skim_value){ found->size == NOT_FIXED
					    ? read_unfixed(&in, found->form)
					    : cursor_unsigned(&in, (size_t)found->size),
				    found->form };
}

/* Returns false if the DIE has children, and does not say where they end. */
static bool step_over(const struct skim_die *die, uint64_t *offset)
{
	struct die_ref sibling;

	*offset = die->end;
	if (!die->has_children)
		return true;
	if (!skim_reference(die->unit, skim_find(die, DW_AT_sibling), &sibling) ||
	    sibling.offset <= die->end || sibling.offset > die->unit->in.bytes.size)
		return false;
	*offset = sibling.offset;
	return true;
}

bool skim_past(const struct skim_die *die, uint64_t *offset)
{
	struct skim_die child;

	for (size_t depth = !step_over(die, offset); depth;) {
		if (!skim_read(die->unit, *offset, &child))
			return false;
		depth += !step_over(&child, offset);
		depth -= !child.tag;
	}
	return true;
}

static bool read_bases(struct skim *unit)
{
	struct skim_die root;

	if (!skim_read(unit, unit->root, &root) ||
	    (root.tag != DW_TAG_compile_unit && root.tag != DW_TAG_partial_unit))
		return false;

	const struct skim_value low = skim_find(&root, DW_AT_low_pc);

	unit->addr_base = skim_find(&root, DW_AT_addr_base).number;
	unit->rnglists_base = skim_find(&root, DW_AT_rnglists_base).number;
	unit->str_offsets_base = skim_find(&root, DW_AT_str_offsets_base).number;
	return !low.form || skim_address(unit, low, &unit->base);
}

static bool open_unit(struct skim *unit, struct reader *reader, uint64_t header)
{
	struct cursor *in = &unit->in;

	*unit = (struct skim){ reader, skim_cursor(reader, reader->sections.info, header),
			       .start = header };
	unit->offset_size = cursor_enter_unit(in);
	unit->version = (unsigned)cursor_unsigned(in, 2);

	const uint64_t type = unit->version == 5 ? cursor_unsigned(in, 1) : DW_UT_compile;

	if (unit->version == 5)
		unit->address_size = (unsigned)cursor_unsigned(in, 1);
	unit->abbreviations_start = unit->abbreviations_end =
		cursor_unsigned(in, unit->offset_size);
	if (unit->version < 5)
		unit->address_size = (unsigned)cursor_unsigned(in, 1);
	unit->root = in->offset;
	return !in->bad && (type == DW_UT_compile || type == DW_UT_partial) && unit->version >= 2 &&
	       unit->version <= 5 && (unit->address_size == 4 || unit->address_size == 8) &&
	       read_bases(unit);
}

struct skim *skim_unit_at(struct reader *reader, uint64_t offset)
{
	if (reader->no_die_pass)
		return NULL;
	while (reader->headers_end <= offset) {
		struct cursor in = skim_cursor(reader, reader->sections.info, reader->headers_end);

		cursor_enter_unit(&in);
		if (in.bad)
			return NULL;
		PUSH(reader->headers)->offset = reader->headers_end;
		reader->headers_end = in.bytes.size;
	}

	struct unit_header *header = &reader->headers.at[RANK(reader->headers, offset) - 1];

	if (!header->skim) {
		header->skim = pool_allocate(&reader->pool, sizeof(*header->skim));
		header->skim->in.bad = !open_unit(header->skim, reader, header->offset);
	}
	return header->skim->in.bad ? NULL : header->skim;
}
