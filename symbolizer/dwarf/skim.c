/* The part of skim.h that finds units, DIEs and attributes. */
#include "dwarf/skim.h"

#include <string.h>

#define NOT_FIXED (-1)
#define MAX_ATTRIBUTES 64

struct skim_attribute {
	uint16_t name, form;
	int32_t size;
	uint64_t constant;
};

struct skim_shape {
	uint64_t names; /* A filter, which has the name_bit() of each attribute. */
	unsigned tag, count;
	int32_t size; /* Of all the values. */
	bool has_children;
	struct skim_attribute attributes[];
};

static uint64_t name_bit(uint64_t name)
{
	return (uint64_t)1 << name % 64;
}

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

/* Producers number their abbreviations from 1, so they are listed only up to the one needed. */
static bool list_abbreviations(struct skim *unit, uint64_t code)
{
	struct cursor in = unit->unlisted_abbreviations;

	while (unit->abbreviations.count < code) {
		if (cursor_uleb(&in) != unit->abbreviations.count + 1)
			return false;

		const size_t offset = in.offset;

		cursor_uleb(&in);
		cursor_bytes(&in, 1);
		for (uint64_t name = 1, form = 0; name | form;) {
			name = cursor_uleb(&in);
			form = cursor_uleb(&in);
			if (form == DW_FORM_implicit_const)
				cursor_uleb(&in);
		}
		if (in.bad)
			return false;
		PUSH(unit->abbreviations)->offset = offset;
		unit->unlisted_abbreviations.offset = in.offset;
	}
	return true;
}

static const struct skim_shape *read_shape(const struct skim *unit, size_t offset)
{
	struct cursor in = skim_cursor(unit->reader, unit->reader->sections.abbrev, offset);
	struct skim_attribute attributes[MAX_ATTRIBUTES];
	struct skim_shape made = { .tag = (unsigned)cursor_uleb(&in) };

	made.has_children = cursor_unsigned(&in, 1);
	for (uint64_t name; (name = cursor_uleb(&in));) {
		const uint64_t form = cursor_uleb(&in);
		const int size = size_of_form(unit, form);

		if (made.count == MAX_ATTRIBUTES || MAX(name, form) > UINT16_MAX)
			return NULL;
		attributes[made.count++] = (struct skim_attribute){
			(uint16_t)name, (uint16_t)form, size,
			form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb(&in) : 0
		};
		made.names |= name_bit(name);
		made.size =
			size == NOT_FIXED || made.size == NOT_FIXED ? NOT_FIXED : made.size + size;
	}
	if (cursor_uleb(&in) || !made.tag)
		return NULL;

	const size_t size = made.count * sizeof(*attributes);
	struct skim_shape *shape = pool_allocate(&unit->reader->pool, sizeof(*shape) + size);

	*shape = made;
	memcpy(shape->attributes, attributes, size);
	return shape;
}

static const struct skim_shape *shape_of(struct skim *unit, uint64_t code)
{
	if (code > unit->abbreviations.count && !list_abbreviations(unit, code))
		return NULL;

	struct skim_abbreviation *abbreviation = &unit->abbreviations.at[code - 1];

	if (!abbreviation->shape)
		abbreviation->shape = read_shape(unit, abbreviation->offset);
	return abbreviation->shape;
}

/* Moves past the values of a shape's first `count` attributes. */
static inline void skip_values(struct cursor *in, const struct skim_shape *shape, unsigned count)
{
	size_t fixed = 0;

	for (const struct skim_attribute *at = shape->attributes; count--; at++) {
		if (at->size != NOT_FIXED) {
			fixed += (size_t)at->size;
			continue;
		}
		cursor_bytes(in, fixed);
		read_unfixed(in, at->form);
		fixed = 0;
	}
	cursor_bytes(in, fixed);
}

bool skim_read(struct skim *unit, uint64_t offset, struct skim_die *die)
{
	struct cursor in = unit->in;

	in.offset = (size_t)MIN(offset, in.bytes.size);

	/* A unit may end without closing its lists of children. */
	const uint64_t code = cursor_remaining(&in) ? cursor_uleb(&in) : 0;
	const struct skim_shape *shape = code ? shape_of(unit, code) : NULL;

	*die = (struct skim_die){ unit, shape, offset, in.offset, in.offset, 0, false };
	if (!shape)
		return !code;
	if (shape->size == NOT_FIXED)
		skip_values(&in, shape, shape->count);
	else
		cursor_bytes(&in, (size_t)shape->size);
	die->end = in.offset;
	die->tag = shape->tag;
	die->has_children = shape->has_children;
	return !in.bad;
}

struct skim_value skim_find(const struct skim_die *die, unsigned attribute)
{
	const struct skim_shape *shape = die->shape;
	unsigned index = shape->names & name_bit(attribute) ? 0 : shape->count;

	while (index < shape->count && shape->attributes[index].name != attribute)
		index++;
	if (index == shape->count)
		return (struct skim_value){ 0 };

	const struct skim_attribute *found = &shape->attributes[index];
	struct cursor in = die->unit->in;

	if (!found->size || found->size > 8)
		return (struct skim_value){ found->constant, found->form };
	in.offset = (size_t)die->values;
	skip_values(&in, shape, index);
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
	unit->unlisted_abbreviations = skim_cursor(reader, reader->sections.abbrev,
						   cursor_unsigned(in, unit->offset_size));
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
