/* The part of skim.h that gives values their meaning. */
#include "dwarf/skim.h"

/* Entry `index` of a table of numbers that starts at `base`. */
static uint64_t table_entry(const struct skim *unit, struct bytes section, uint64_t base,
			    uint64_t index, unsigned size, bool *bad)
{
	struct cursor in = reader_cursor(unit->reader, section, base + index * size);
	uint64_t value = cursor_unsigned(&in, size);

	*bad |= in.bad || !base;
	return value;
}

static uint64_t indexed_address(const struct skim *unit, uint64_t index, bool *bad)
{
	return table_entry(unit, unit->reader->sections.addr, unit->addr_base, index,
			   unit->sizes.address, bad);
}

bool skim_number(struct form_value value, uint64_t *number)
{
	switch (value.form) {
	case DW_FORM_data1:
	case DW_FORM_data2:
	case DW_FORM_data4:
	case DW_FORM_data8:
	case DW_FORM_udata:
	case DW_FORM_sdata:
	case DW_FORM_implicit_const:
	case DW_FORM_sec_offset:
		*number = value.number;
		return true;
	default:
		return false;
	}
}

/* A section that ends with a NUL has no string that runs past its end. */
static bool string_in(struct bytes section, uint64_t offset, const char **text)
{
	if (offset >= section.size || section.data[section.size - 1])
		return false;
	*text = (const char *)section.data + offset;
	return true;
}

bool skim_string(const struct skim *unit, struct form_value value, const char **text)
{
	const struct reader *reader = unit->reader;
	bool bad = false;

	switch (value.form) {
	case DW_FORM_string:
		*text = (const char *)reader->sections.info.data + value.number;
		return true;
	case DW_FORM_line_strp:
		return string_in(reader->sections.line_str, value.number, text);
	case DW_FORM_GNU_strp_alt:
		*text = "";
		return !reader->shared ||
		       string_in(reader->shared->sections.str, value.number, text);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
		value.number =
			table_entry(unit, reader->sections.str_offsets, unit->str_offsets_base,
				    value.number, unit->sizes.offset, &bad);
		/* fallthrough */
	case DW_FORM_strp:
		return !bad && string_in(reader->sections.str, value.number, text);
	default:
		return false;
	}
}

bool skim_address(const struct skim *unit, struct form_value value, uint64_t *address)
{
	const bool is_indexed = value.form == DW_FORM_addrx ||
				(value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
	bool bad = !is_indexed && value.form != DW_FORM_addr;

	*address = is_indexed ? indexed_address(unit, value.number, &bad) : value.number;
	return !bad;
}

bool skim_reference(const struct skim *unit, struct form_value value, struct die_ref *target)
{
	*target = (struct die_ref){ value.number, value.form == DW_FORM_GNU_ref_alt };
	if (value.form < DW_FORM_ref1 || value.form > DW_FORM_ref_udata)
		return target->is_shared || value.form == DW_FORM_ref_addr;
	target->offset += unit->start;
	return value.number <= unit->in.bytes.size - unit->start;
}

/* DWARF 4, section 2.17.3. */
static bool add_old_ranges(const struct skim *unit, uint64_t offset, span_list *spans)
{
	struct cursor in = reader_cursor(unit->reader, unit->reader->sections.ranges, offset);
	uint64_t base = unit->base, all_ones = UINT64_MAX >> (64 - 8 * unit->sizes.address);

	for (uint64_t start = 1, end = 0; start || end;) {
		start = cursor_unsigned(&in, unit->sizes.address);
		end = cursor_unsigned(&in, unit->sizes.address);
		if (start == all_ones)
			base = end;
		else
			span_add(spans, base + start, base + end);
	}
	return !in.bad;
}

/* DWARF 5, section 2.17.3. */
static bool add_range_list(const struct skim *unit, uint64_t offset, span_list *spans)
{
	struct cursor in = reader_cursor(unit->reader, unit->reader->sections.rnglists, offset);
	uint64_t base = unit->base;

	for (uint64_t kind; (kind = cursor_unsigned(&in, 1)) != DW_RLE_end_of_list && !in.bad;) {
		bool is_direct = kind >= DW_RLE_base_address;
		uint64_t start =
			is_direct ? cursor_unsigned(&in, unit->sizes.address) : cursor_uleb(&in);

		if (kind < DW_RLE_offset_pair)
			start = indexed_address(unit, start, &in.bad);
		if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
			base = start;
		else if (kind == DW_RLE_startx_endx)
			span_add(spans, start, indexed_address(unit, cursor_uleb(&in), &in.bad));
		else if (kind == DW_RLE_startx_length || kind == DW_RLE_start_length)
			span_add(spans, start, start + cursor_uleb(&in));
		else if (kind == DW_RLE_offset_pair)
			span_add(spans, base + start, base + cursor_uleb(&in));
		else if (kind == DW_RLE_start_end)
			span_add(spans, start, cursor_unsigned(&in, unit->sizes.address));
		else
			in.bad = true;
	}
	return !in.bad;
}

static bool add_extent(const struct skim_die *die, struct form_value high, span_list *spans)
{
	const struct form_value low = skim_find(die, DW_AT_low_pc);
	uint64_t start = 0, end;

	if (low.form && !skim_address(die->unit, low, &start))
		return false;
	if (skim_number(high, &end))
		end += start;
	else if (!skim_address(die->unit, high, &end))
		return false;
	span_add(spans, start, end);
	return true;
}

bool skim_ranges(const struct skim_die *die, span_list *spans)
{
	const struct skim *unit = die->unit;
	const struct form_value high = skim_find(die, DW_AT_high_pc);

	if (high.form)
		return add_extent(die, high, spans);

	struct form_value ranges = skim_find(die, DW_AT_ranges);
	bool bad = false;

	if (!ranges.form)
		return true;
	if (ranges.form == DW_FORM_rnglistx)
		ranges.number =
			unit->rnglists_base + table_entry(unit, unit->reader->sections.rnglists,
							  unit->rnglists_base, ranges.number,
							  unit->sizes.offset, &bad);
	return !bad && (unit->sizes.version < 5 ? add_old_ranges
						: add_range_list)(unit, ranges.number, spans);
}
