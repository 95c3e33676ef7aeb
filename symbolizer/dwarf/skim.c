/* The part of skim.h that finds units, DIEs and attributes. */
#include "dwarf/skim.h"

#define PREFETCH_AHEAD 1024

/* Moves from a DIE's first value to `position`. */
static inline void seek(struct cursor *in, const struct shape *shape,
			struct value_position position)
{
	for (unsigned i = 0; i < position.unfixed; i++) {
		const struct shape_attribute *passed = &shape->attributes[shape->unfixed[i]];

		cursor_bytes(in, passed->position.skip);
		form_read_unfixed(in, passed->form);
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
	const struct shape *shape = code ? abbreviations_shape(unit->abbreviations, code) : NULL;

	*die = (struct skim_die){ unit, shape, offset, in.offset, in.offset, 0, false };
	if (!shape)
		return !code;
	seek(&in, shape, shape->end);
	die->end = in.offset;
	die->tag = shape->tag;
	die->has_children = shape->has_children;
	return !in.bad;
}

struct form_value skim_find(const struct skim_die *die, unsigned attribute)
{
	const struct shape *shape = die->shape;
	unsigned index = shape->first[attribute % SHAPE_BUCKETS];

	while (index < shape->count && shape->attributes[index].name != attribute)
		index++;
	if (index >= shape->count)
		return (struct form_value){ 0 };

	const struct shape_attribute *found = &shape->attributes[index];
	struct cursor in = die->unit->in;

	if (!found->size || found->size > 8)
		return (struct form_value){ (uint64_t)found->constant, found->form };
	in.offset = (size_t)die->values;
	seek(&in, shape, found->position);
	return (struct form_value){ found->size == FORM_NOT_FIXED
					    ? form_read_unfixed(&in, found->form)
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

	const struct form_value low = skim_find(&root, DW_AT_low_pc);

	unit->addr_base = skim_find(&root, DW_AT_addr_base).number;
	unit->rnglists_base = skim_find(&root, DW_AT_rnglists_base).number;
	unit->str_offsets_base = skim_find(&root, DW_AT_str_offsets_base).number;
	return !low.form || skim_address(unit, low, &unit->base);
}

static bool open_unit(struct skim *unit, struct reader *reader, uint64_t header)
{
	struct cursor *in = &unit->in;

	*unit = (struct skim){ reader, reader_cursor(reader, reader->sections.info, header),
			       .start = header };
	unit->sizes.offset = cursor_enter_unit(in);
	unit->sizes.version = (unsigned)cursor_unsigned(in, 2);

	const uint64_t type = unit->sizes.version == 5 ? cursor_unsigned(in, 1) : DW_UT_compile;

	if (unit->sizes.version == 5)
		unit->sizes.address = (unsigned)cursor_unsigned(in, 1);

	const uint64_t table = cursor_unsigned(in, unit->sizes.offset);

	if (unit->sizes.version < 5)
		unit->sizes.address = (unsigned)cursor_unsigned(in, 1);
	unit->abbreviations = abbreviations_at(reader, table, unit->sizes);
	unit->root = in->offset;
	return !in->bad && (type == DW_UT_compile || type == DW_UT_partial) &&
	       unit->sizes.version >= 2 && unit->sizes.version <= 5 &&
	       (unit->sizes.address == 4 || unit->sizes.address == 8) && read_bases(unit);
}

struct skim *skim_unit_at(struct reader *reader, uint64_t offset)
{
	if (reader->no_die_pass)
		return NULL;
	while (reader->headers_end <= offset) {
		struct cursor in =
			reader_cursor(reader, reader->sections.info, reader->headers_end);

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
