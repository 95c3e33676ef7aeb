#include "dwarf/reader.h"

#include <string.h>

#include "dwarf/object.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define free_ranges dwarf_dealloc_ranges
#else
#define free_ranges dwarf_ranges_dealloc
#endif

void reader_find_sections(struct reader *reader, struct elf_file *file)
{
	reader->sections.info = object_section(file, ".debug_info");
	reader->sections.abbrev = object_section(file, ".debug_abbrev");
	reader->sections.line = object_section(file, ".debug_line");
	reader->sections.addr = object_section(file, ".debug_addr");
	reader->sections.ranges = object_section(file, ".debug_ranges");
	reader->sections.rnglists = object_section(file, ".debug_rnglists");
	reader->sections.str = object_section(file, ".debug_str");
	reader->sections.line_str = object_section(file, ".debug_line_str");
	reader->sections.str_offsets = object_section(file, ".debug_str_offsets");
	reader->sections.big_endian = file->big_endian;
}

/* `choice` turns off the quick pass over "dies", or that over "lines", or else both. */
static void turn_off_passes(struct reader *reader, const char *choice)
{
	reader->no_die_pass = choice && strcmp(choice, "lines") != 0;
	reader->no_line_pass = choice && strcmp(choice, "dies") != 0;
}

struct reader *reader_open(struct elf_file *file, struct error *err)
{
	if (!object_decompress(file, err))
		return NULL;

	struct reader *reader = allocate(1, sizeof(*reader));

	/* libdwarf need not track what it hands out, as the process ends with no clean-up. */
	dwarf_set_de_alloc_flag(0);

	int result = object_init(file, &reader->debug, &reader->error);

	if (result == DW_DLV_OK) {
		reader_find_sections(reader, file);
		turn_off_passes(reader, getenv("CROSSPROF_LIBDWARF_ONLY"));
		return reader;
	}
	fail(err, "%s",
	     result == DW_DLV_ERROR ? dwarf_errmsg(reader->error) : "libdwarf finds none");
	free(reader);
	return NULL;
}

bool reader_ok(struct reader *reader, int result)
{
	if (result == DW_DLV_ERROR) {
		reader->damaged = true;
		dwarf_dealloc_error(reader->debug, reader->error);
		reader->error = NULL;
	}
	return result == DW_DLV_OK;
}

bool reader_tie(struct reader *reader, struct reader *other)
{
	return reader_ok(reader, dwarf_set_tied_dbg(reader->debug, other->debug, &reader->error));
}

Dwarf_Die reader_next_unit(struct reader *reader, uint64_t *next_header)
{
	Dwarf_Unsigned length, type_offset, next;
	Dwarf_Half version, address_size, length_size, extension_size, type;
	Dwarf_Off abbreviations;
	Dwarf_Sig8 signature;

	if (!reader_ok(reader, dwarf_next_cu_header_d(reader->debug, true, &length, &version,
						      &abbreviations, &address_size, &length_size,
						      &extension_size, &signature, &type_offset,
						      &next, &type, &reader->error)))
		return NULL;
	*next_header = next;
	return reader_sibling(reader, NULL);
}

Dwarf_Die reader_die(struct reader *reader, uint64_t offset)
{
	Dwarf_Die die;

	return reader_ok(reader, dwarf_offdie_b(reader->debug, offset, true, &die, &reader->error))
		       ? die
		       : NULL;
}

Dwarf_Die reader_child(struct reader *reader, Dwarf_Die die)
{
	Dwarf_Die child;

	return reader_ok(reader, dwarf_child(die, &child, &reader->error)) ? child : NULL;
}

Dwarf_Die reader_sibling(struct reader *reader, Dwarf_Die die)
{
	Dwarf_Die next;
	bool found = reader_ok(reader,
			       dwarf_siblingof_b(reader->debug, die, true, &next, &reader->error));

	return found ? next : NULL;
}

void reader_release(Dwarf_Die die)
{
	if (die)
		dwarf_dealloc_die(die);
}

uint64_t reader_offset(struct reader *reader, Dwarf_Die die)
{
	Dwarf_Off offset = 0;

	reader_ok(reader, dwarf_dieoffset(die, &offset, &reader->error));
	return offset;
}

uint64_t reader_unit(struct reader *reader, Dwarf_Die die)
{
	Dwarf_Off root = 0;

	reader_ok(reader, dwarf_CU_dieoffset_given_die(die, &root, &reader->error));
	return root;
}

unsigned reader_version(Dwarf_Die die)
{
	Dwarf_Half version = 0, offset_size;

	dwarf_get_version_of_die(die, &version, &offset_size);
	return version;
}

Dwarf_Half reader_tag(struct reader *reader, Dwarf_Die die)
{
	Dwarf_Half tag = 0;

	reader_ok(reader, dwarf_tag(die, &tag, &reader->error));
	return tag;
}

/* Null if it is absent. The caller frees it. */
static Dwarf_Attribute attribute_of(struct reader *reader, Dwarf_Die die, Dwarf_Half name,
				    Dwarf_Half *form)
{
	Dwarf_Attribute attribute;

	*form = 0;
	if (!reader_ok(reader, dwarf_attr(die, name, &attribute, &reader->error)))
		return NULL;
	reader_ok(reader, dwarf_whatform(attribute, form, &reader->error));
	return attribute;
}

bool reader_reference(struct reader *reader, Dwarf_Die die, Dwarf_Half name, struct die_ref *target)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, name, &form);
	Dwarf_Off offset = 0;

	if (!attribute)
		return false;

	/* libdwarf gives an offset into the shared file with no sign that it is one. */
	bool shared =
		form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
	bool found = (!shared || reader->shared) &&
		     reader_ok(reader, dwarf_global_formref(attribute, &offset, &reader->error));

	dwarf_dealloc_attribute(attribute);
	*target = (struct die_ref){ offset, shared };
	return found;
}

const char *reader_string(struct reader *reader, Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, name, &form);
	char *text = NULL;

	if (!attribute)
		return NULL;
	/* With no shared file, libdwarf would succeed with a placeholder for the text. */
	if ((form != DW_FORM_GNU_strp_alt && form != DW_FORM_strp_sup) || reader->shared)
		reader_ok(reader, dwarf_formstring(attribute, &text, &reader->error));
	dwarf_dealloc_attribute(attribute);
	return text && *text && strncmp(text, "<DW_FORM_", 9) != 0 ? text : NULL;
}

bool reader_number(struct reader *reader, Dwarf_Die die, Dwarf_Half name, uint64_t *value)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, name, &form);
	Dwarf_Unsigned number = 0;
	Dwarf_Signed constant = 0;
	int result;

	*value = 0;
	if (!attribute)
		return false;
	if (form == DW_FORM_sec_offset)
		result = dwarf_global_formref(attribute, &number, &reader->error);
	else if (form == DW_FORM_implicit_const || form == DW_FORM_sdata)
		result = dwarf_formsdata(attribute, &constant, &reader->error);
	else
		result = dwarf_formudata(attribute, &number, &reader->error);
	dwarf_dealloc_attribute(attribute);
	*value = number + (uint64_t)constant;
	return reader_ok(reader, result);
}

uint64_t reader_address(struct reader *reader, Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, name, &form);
	Dwarf_Addr address = 0;

	if (attribute) {
		reader_ok(reader, dwarf_formaddr(attribute, &address, &reader->error));
		dwarf_dealloc_attribute(attribute);
	}
	return address;
}

bool reader_flag(struct reader *reader, Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, name, &form);
	Dwarf_Bool is_set = false;

	if (attribute) {
		reader_ok(reader, dwarf_formflag(attribute, &is_set, &reader->error));
		dwarf_dealloc_attribute(attribute);
	}
	return is_set;
}

bool reader_split_id(struct reader *reader, Dwarf_Die unit, Dwarf_Sig8 *id)
{
	Dwarf_Half version, offset_size, address_size, extension_size;
	Dwarf_Bool is_info, is_split;
	Dwarf_Sig8 *found = NULL;
	Dwarf_Off length_offset;
	Dwarf_Unsigned length;

	if (!reader_ok(reader,
		       dwarf_cu_header_basics(unit, &version, &is_info, &is_split, &offset_size,
					      &address_size, &extension_size, &found,
					      &length_offset, &length, &reader->error)) ||
	    !found)
		return false;
	*id = *found;
	return true;
}

static void add_old_ranges(struct reader *reader, Dwarf_Die die, uint64_t offset, uint64_t base,
			   span_list *spans)
{
	Dwarf_Ranges *ranges;
	Dwarf_Signed count;
	Dwarf_Unsigned size;
	Dwarf_Off real_offset;

	if (!reader_ok(reader, dwarf_get_ranges_b(reader->debug, offset, die, &real_offset, &ranges,
						  &count, &size, &reader->error)))
		return;
	for (const Dwarf_Ranges *at = ranges; at < ranges + count; at++) {
		if (at->dwr_type == DW_RANGES_ADDRESS_SELECTION)
			base = at->dwr_addr2;
		else if (at->dwr_type == DW_RANGES_ENTRY)
			span_add(spans, base + at->dwr_addr1, base + at->dwr_addr2);
	}
	free_ranges(reader->debug, ranges, count);
}

static void add_range_list(struct reader *reader, Dwarf_Die die, uint64_t value, span_list *spans)
{
	Dwarf_Half form;
	Dwarf_Attribute attribute = attribute_of(reader, die, DW_AT_ranges, &form);
	Dwarf_Unsigned count = 0, offset, raw[2], start, end;
	Dwarf_Rnglists_Head head = NULL;
	Dwarf_Bool unavailable;
	unsigned size, kind;

	if (!reader_ok(reader, dwarf_rnglists_get_rle_head(attribute, form, value, &head, &count,
							   &offset, &reader->error)))
		count = 0;
	for (Dwarf_Unsigned i = 0; i < count; i++)
		if (reader_ok(reader, dwarf_get_rnglists_entry_fields_a(
					      head, i, &size, &kind, &raw[0], &raw[1], &unavailable,
					      &start, &end, &reader->error)) &&
		    !unavailable && kind != DW_RLE_end_of_list && kind != DW_RLE_base_address &&
		    kind != DW_RLE_base_addressx)
			span_add(spans, start, end);
	if (head)
		dwarf_dealloc_rnglists_head(head);
	dwarf_dealloc_attribute(attribute);
}

void reader_ranges(struct reader *reader, Dwarf_Die die, uint64_t base, span_list *spans)
{
	enum Dwarf_Form_Class class;
	Dwarf_Half form;
	Dwarf_Addr high;
	uint64_t value;

	if (reader_ok(reader, dwarf_highpc_b(die, &high, &form, &class, &reader->error))) {
		uint64_t low = reader_address(reader, die, DW_AT_low_pc);

		span_add(spans, low, class == DW_FORM_CLASS_CONSTANT ? low + high : high);
	} else if (reader_number(reader, die, DW_AT_ranges, &value)) {
		if (reader_version(die) < 5)
			add_old_ranges(reader, die, value, base, spans);
		else
			add_range_list(reader, die, value, spans);
	}
}
