#include "dwarf/skim.h"

#include <string.h>

#define NOT_FIXED (-1)
#define NOT_KEPT SKIM_VALUES

struct skim_attribute {
	uint16_t form;
	uint8_t kept_as;
	int8_t size;
	uint32_t skip; /* The size of the unwanted attributes before it. */
	uint64_t constant;
};

struct skim_abbreviation {
	const struct skim_attribute *attributes;
	uint32_t count, skip_after;
	unsigned tag;
	bool has_children, is_declaration, describes_itself;
};

static int size_of_form(const struct skim *skim, uint64_t form)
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
		return (int)skim->address_size;
	case DW_FORM_ref_addr:
		return (int)(skim->version == 2 ? skim->address_size : skim->offset_size);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return (int)skim->offset_size;
	default:
		return NOT_FIXED;
	}
}

static uint64_t read_unfixed(struct cursor *in, unsigned form)
{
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
		return 0;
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

static uint8_t kept_as(uint64_t tag, uint64_t name)
{
	static const uint16_t names[SKIM_VALUES] = { DW_AT_sibling,         DW_AT_low_pc,
						     DW_AT_high_pc,         DW_AT_ranges,
						     DW_AT_abstract_origin, DW_AT_call_file,
						     DW_AT_call_line,       DW_AT_addr_base,
						     DW_AT_rnglists_base };
	bool has_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
			tag == DW_TAG_compile_unit;

	for (int i = 0; i < (has_code ? SKIM_VALUES : SKIM_SIBLING + 1); i++)
		if (names[i] == name)
			return (uint8_t)i;
	return NOT_KEPT;
}

/* Producers number their abbreviations from 1, so each is read when its number first comes up. */
static bool read_abbreviation(struct skim *skim)
{
	struct cursor *in = &skim->unread_abbreviations;
	struct skim_attribute attributes[64];
	bool in_order = cursor_uleb(in) == skim->abbreviations.count + 1;
	struct skim_abbreviation made = { .tag = (unsigned)cursor_uleb(in) };

	made.has_children = cursor_unsigned(in, 1);
	for (uint64_t name; in_order && (name = cursor_uleb(in));) {
		uint64_t form = cursor_uleb(in);
		struct skim_attribute attribute = {
			(uint16_t)form, kept_as(made.tag, name), (int8_t)size_of_form(skim, form),
			made.skip_after,
			form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb(in) : 0
		};

		made.is_declaration |= name == DW_AT_declaration;
		made.describes_itself |= name == DW_AT_name || name == DW_AT_linkage_name ||
					 name == DW_AT_MIPS_linkage_name ||
					 name == DW_AT_decl_file || name == DW_AT_decl_line;
		if (attribute.size != NOT_FIXED &&
		    (attribute.kept_as == NOT_KEPT || attribute.size > 8)) {
			made.skip_after += (uint8_t)attribute.size;
			continue;
		}
		if (made.count == COUNT_OF(attributes))
			return false;
		attributes[made.count++] = attribute;
		made.skip_after = 0;
	}
	if (!in_order || cursor_uleb(in) || in->bad || !made.tag)
		return false;
	made.attributes = memcpy(pool_allocate(skim->pool, made.count * sizeof(*attributes)),
				 attributes, made.count * sizeof(*attributes));
	*PUSH(skim->abbreviations) = made;
	return true;
}

bool skim_next(struct skim *skim, struct skim_die *die)
{
	struct cursor *in = &skim->in;

	if (in->bad || !cursor_remaining(in))
		return false;
	die->offset = in->offset;

	uint64_t code = cursor_uleb(in);

	die->tag = 0;
	die->has_children = false;
	while (code > skim->abbreviations.count && !in->bad)
		in->bad = !read_abbreviation(skim);
	if (!code || in->bad)
		return !in->bad;

	const struct skim_abbreviation *shape = &skim->abbreviations.at[code - 1];

	die->tag = shape->tag;
	die->has_children = shape->has_children;
	die->is_declaration = shape->is_declaration;
	die->describes_itself = shape->describes_itself;
	memset(die->forms, 0, sizeof(die->forms));
	for (const struct skim_attribute *at = shape->attributes;
	     at < shape->attributes + shape->count; at++) {
		cursor_bytes(in, at->skip);

		uint64_t value = at->size == NOT_FIXED ? read_unfixed(in, at->form)
				 : at->size            ? cursor_unsigned(in, (size_t)at->size)
						       : at->constant;

		if (at->kept_as != NOT_KEPT) {
			die->forms[at->kept_as] = at->form;
			die->values[at->kept_as] = value;
		}
	}
	cursor_bytes(in, shape->skip_after);
	return !in->bad;
}

static uint64_t reference(const struct skim *skim, const struct skim_die *die,
			  enum skim_value which)
{
	unsigned form = die->forms[which];

	return die->values[which] +
	       (form == DW_FORM_ref_addr || form == DW_FORM_GNU_ref_alt ? 0 : skim->start);
}

static bool jump_to_sibling(struct skim *skim, const struct skim_die *die)
{
	uint64_t sibling = die->forms[SKIM_SIBLING] ? reference(skim, die, SKIM_SIBLING) : 0;
	bool is_ahead = sibling > skim->in.offset && sibling <= skim->in.bytes.size;

	skim->in.offset = is_ahead ? (size_t)sibling : skim->in.offset;
	return is_ahead;
}

void skim_skip_children(struct skim *skim, const struct skim_die *die)
{
	struct skim_die child = { 0 };

	if (!die->has_children || jump_to_sibling(skim, die))
		return;
	for (size_t depth = 1; depth && skim_next(skim, &child);) {
		if (!child.tag)
			depth--;
		else if (child.has_children && !jump_to_sibling(skim, &child))
			depth++;
	}
}

struct die_ref skim_origin(const struct skim *skim, const struct skim_die *die)
{
	unsigned form = die->forms[SKIM_ORIGIN];

	if (!form || form == DW_FORM_ref_sig8 || die->describes_itself)
		return (struct die_ref){ die->offset, false };
	return (struct die_ref){ reference(skim, die, SKIM_ORIGIN), form == DW_FORM_GNU_ref_alt };
}

static struct cursor cursor_in(const struct skim *skim, struct bytes section, uint64_t offset)
{
	struct cursor in = { section, 0, skim->in.big_endian, false };

	cursor_bytes(&in, offset);
	return in;
}

/* Entry `index` of a table of numbers that starts at `base`. */
static uint64_t table_entry(struct skim *skim, struct bytes section, uint64_t base, uint64_t index,
			    unsigned size)
{
	struct cursor in = cursor_in(skim, section, base + index * size);
	uint64_t value = cursor_unsigned(&in, size);

	skim->in.bad |= in.bad || !base;
	return value;
}

static uint64_t indexed_address(struct skim *skim, uint64_t index)
{
	return table_entry(skim, skim->reader->sections.addr, skim->addr_base, index,
			   skim->address_size);
}

static bool is_indexed(unsigned form)
{
	return form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(struct skim *skim, const struct skim_die *die, enum skim_value which)
{
	if (!die->forms[which])
		return 0;
	return is_indexed(die->forms[which]) ? indexed_address(skim, die->values[which])
					     : die->values[which];
}

/* DWARF 4, section 2.17.3. */
static void add_old_ranges(struct skim *skim, uint64_t offset, span_list *spans)
{
	struct cursor in = cursor_in(skim, skim->reader->sections.ranges, offset);
	uint64_t base = skim->base, all_ones = UINT64_MAX >> (64 - 8 * skim->address_size);

	for (uint64_t start = 1, end = 0; start || end;) {
		start = cursor_unsigned(&in, skim->address_size);
		end = cursor_unsigned(&in, skim->address_size);
		if (start == all_ones)
			base = end;
		else
			span_add(spans, base + start, base + end);
	}
	skim->in.bad |= in.bad;
}

/* DWARF 5, section 2.17.3. */
static void add_range_list(struct skim *skim, uint64_t offset, span_list *spans)
{
	struct cursor in = cursor_in(skim, skim->reader->sections.rnglists, offset);
	uint64_t base = skim->base;

	for (uint64_t kind; (kind = cursor_unsigned(&in, 1)) != DW_RLE_end_of_list && !in.bad;) {
		bool is_direct = kind >= DW_RLE_base_address;
		uint64_t start =
			is_direct ? cursor_unsigned(&in, skim->address_size) : cursor_uleb(&in);

		if (kind < DW_RLE_offset_pair)
			start = indexed_address(skim, start);
		if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
			base = start;
		else if (kind == DW_RLE_startx_endx)
			span_add(spans, start, indexed_address(skim, cursor_uleb(&in)));
		else if (kind == DW_RLE_startx_length || kind == DW_RLE_start_length)
			span_add(spans, start, start + cursor_uleb(&in));
		else if (kind == DW_RLE_offset_pair)
			span_add(spans, base + start, base + cursor_uleb(&in));
		else if (kind == DW_RLE_start_end)
			span_add(spans, start, cursor_unsigned(&in, skim->address_size));
		else
			in.bad = true;
	}
	skim->in.bad |= in.bad;
}

void skim_ranges(struct skim *skim, const struct skim_die *die, span_list *spans)
{
	unsigned high = die->forms[SKIM_HIGH_PC], ranges = die->forms[SKIM_RANGES];

	if (high) {
		uint64_t low = address_of(skim, die, SKIM_LOW_PC);

		span_add(spans, low,
			 address_of(skim, die, SKIM_HIGH_PC) +
				 (high == DW_FORM_addr || is_indexed(high) ? 0 : low));
	} else if (ranges == DW_FORM_rnglistx) {
		add_range_list(skim,
			       skim->rnglists_base +
				       table_entry(skim, skim->reader->sections.rnglists,
						   skim->rnglists_base, die->values[SKIM_RANGES],
						   skim->offset_size),
			       spans);
	} else if (ranges) {
		(skim->version < 5 ? add_old_ranges
				   : add_range_list)(skim, die->values[SKIM_RANGES], spans);
	}
}

bool skim_open(struct skim *skim, struct reader *reader, uint64_t header)
{
	struct cursor *in = &skim->in;
	struct skim_die root = { 0 };

	*skim = (struct skim){ .start = header, .reader = reader, .pool = &reader->pool };
	*in = (struct cursor){ reader->sections.info, 0, reader->sections.big_endian, false };
	cursor_bytes(in, header);
	skim->offset_size = cursor_enter_unit(in);
	skim->version = (unsigned)cursor_unsigned(in, 2);

	const uint64_t type = skim->version == 5 ? cursor_unsigned(in, 1) : DW_UT_compile;

	if (type != DW_UT_compile && type != DW_UT_partial)
		return false;
	if (skim->version == 5)
		skim->address_size = (unsigned)cursor_unsigned(in, 1);
	skim->unread_abbreviations =
		cursor_in(skim, reader->sections.abbrev, cursor_unsigned(in, skim->offset_size));
	if (skim->version < 5)
		skim->address_size = (unsigned)cursor_unsigned(in, 1);
	if (skim->version < 2 || skim->version > 5 ||
	    (skim->address_size != 4 && skim->address_size != 8) || !skim_next(skim, &root) ||
	    (root.tag != DW_TAG_compile_unit && root.tag != DW_TAG_partial_unit))
		return false;
	skim->addr_base = root.values[SKIM_ADDR_BASE];
	skim->rnglists_base = root.values[SKIM_RNGLISTS_BASE];
	skim->base = address_of(skim, &root, SKIM_LOW_PC);
	return !in->bad;
}

struct skim *skim_at(struct reader *reader, uint64_t header, uint64_t offset)
{
	union map_value *slot = map_slot(&reader->skims, header, 0);
	struct skim *skim = slot->pointer;

	if (!skim) {
		skim = slot->pointer = pool_allocate(&reader->pool, sizeof(*skim));
		if (reader->no_die_pass || !skim_open(skim, reader, header))
			skim->in.bad = true;
	}
	skim->in.offset = (size_t)MIN(offset, skim->in.bytes.size);
	return skim->in.bad ? NULL : skim;
}
