#include "dwarf/die.h"

static void keep_handle(struct reader *reader, Dwarf_Die handle, uint64_t offset)
{
	reader_release(reader->handle);
	reader->handle = handle;
	reader->handle_offset = offset;
}

bool die_adopt(struct reader *reader, Dwarf_Die handle, struct die *die)
{
	if (!handle)
		return false;
	*die = (struct die){ reader, reader_offset(reader, handle),
			     .tag = reader_tag(reader, handle) };
	keep_handle(reader, handle, die->offset);
	reader->read_dies = true;
	return true;
}

Dwarf_Die die_handle(const struct die *die)
{
	struct reader *reader = die->reader;

	if (!reader->handle || reader->handle_offset != die->offset)
		keep_handle(reader, reader_die(reader, die->offset), die->offset);
	return reader->handle;
}

/* As die_handle, for work that the quick pass could not do. */
static Dwarf_Die fall_back(const struct die *die)
{
	die->reader->read_dies = true;
	return die_handle(die);
}

/* `die` is not to be used after a failure. */
static bool skim_into(struct skim *unit, uint64_t offset, struct die *die)
{
	if (!unit || offset < unit->root || !skim_read(unit, offset, &die->skimmed))
		return false;
	die->reader = unit->reader;
	die->offset = offset;
	die->tag = die->skimmed.tag;
	die->past_children = 0;
	return true;
}

bool die_at(struct reader *reader, uint64_t offset, struct die *die)
{
	return (skim_into(skim_unit_at(reader, offset), offset, die) && die->tag) ||
	       die_adopt(reader, reader_die(reader, offset), die);
}

bool die_next_unit(struct reader *reader, struct die *root)
{
	const uint64_t header = reader->next_header;
	struct skim *unit = skim_unit_at(reader, header);
	Dwarf_Die handle = NULL;

	if (unit) {
		reader->next_header = unit->in.bytes.size;
		return skim_into(unit, unit->root, root);
	}
	if (!reader->no_die_pass && header == reader->sections.info.size)
		return false;
	/* libdwarf first has to pass the units that were skimmed. */
	do {
		reader_release(handle);
		handle = reader_next_unit(reader, &reader->next_header);
	} while (handle && reader->next_header <= header);
	return die_adopt(reader, handle, root);
}

static bool next_child_by_libdwarf(const struct die *parent, struct die *child, bool is_first)
{
	struct reader *reader = parent->reader;
	Dwarf_Die before = fall_back(is_first ? parent : child);

	return before &&
	       die_adopt(reader, (is_first ? reader_child : reader_sibling)(reader, before), child);
}

bool die_next_child(struct die *parent, struct die *child)
{
	const bool is_first = !child->reader;
	struct skim *unit = (is_first ? parent : child)->skimmed.unit;
	uint64_t offset = is_first ? parent->skimmed.end : child->past_children;

	if (unit && !parent->skimmed.has_children)
		return false;
	if (!unit || (!offset && !skim_past(&child->skimmed, &offset)) ||
	    !skim_into(unit, offset, child))
		return next_child_by_libdwarf(parent, child, is_first);
	if (!child->tag)
		parent->past_children = child->skimmed.end;
	return child->tag;
}

/* Where libdwarf reads the DIE, an attribute has a form that the quick pass does not know. */
static struct form_value value_of(const struct die *die, Dwarf_Half attribute)
{
	return die->skimmed.unit ? skim_find(&die->skimmed, attribute)
				 : (struct form_value){ .form = DW_FORM_indirect };
}

bool die_follow(const struct die *die, Dwarf_Half attribute, struct die *target)
{
	const struct form_value value = value_of(die, attribute);
	struct reader *reader = die->reader;
	struct die_ref to;
	struct die found;

	if (!value.form)
		return false;
	if (!skim_reference(die->skimmed.unit, value, &to) &&
	    !(fall_back(die) && reader_reference(reader, die_handle(die), attribute, &to)))
		return false;
	reader = to.is_shared ? reader->shared : reader;
	if (!reader || !die_at(reader, to.offset, &found))
		return false;
	*target = found;
	return true;
}

bool die_go_to_origin(struct die *die)
{
	return die_follow(die, DW_AT_abstract_origin, die) ||
	       die_follow(die, DW_AT_specification, die);
}

struct die_ref die_origin(const struct die *die)
{
	static const Dwarf_Half own[] = { DW_AT_name, DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					  DW_AT_decl_file, DW_AT_decl_line };
	struct die_ref origin;
	bool adds_nothing =
		skim_reference(die->skimmed.unit, value_of(die, DW_AT_abstract_origin), &origin);

	for (size_t i = 0; adds_nothing && i < COUNT_OF(own); i++)
		adds_nothing = !value_of(die, own[i]).form;
	return adds_nothing ? origin : (struct die_ref){ die->offset, false };
}

uint64_t die_unit(const struct die *die)
{
	if (die->skimmed.unit)
		return die->skimmed.unit->root;
	return fall_back(die) ? reader_unit(die->reader, die_handle(die)) : 0;
}

unsigned die_version(const struct die *die)
{
	if (die->skimmed.unit)
		return die->skimmed.unit->sizes.version;
	return fall_back(die) ? reader_version(die_handle(die)) : 0;
}

const char *die_string(const struct die *die, Dwarf_Half attribute)
{
	const struct form_value value = value_of(die, attribute);
	const char *text;

	if (!value.form)
		return NULL;
	if (die->skimmed.unit && skim_string(die->skimmed.unit, value, &text))
		return *text ? text : NULL;
	return fall_back(die) ? reader_string(die->reader, die_handle(die), attribute) : NULL;
}

bool die_number(const struct die *die, Dwarf_Half attribute, uint64_t *number)
{
	const struct form_value value = value_of(die, attribute);

	*number = 0;
	return value.form &&
	       (skim_number(value, number) ||
		(fall_back(die) && reader_number(die->reader, die_handle(die), attribute, number)));
}

uint64_t die_address(const struct die *die, Dwarf_Half attribute)
{
	const struct form_value value = value_of(die, attribute);
	uint64_t address = 0;

	if (!value.form || skim_address(die->skimmed.unit, value, &address))
		return address;
	return fall_back(die) ? reader_address(die->reader, die_handle(die), attribute) : 0;
}

bool die_flag(const struct die *die, Dwarf_Half attribute)
{
	const struct form_value value = value_of(die, attribute);

	if (!value.form || value.form == DW_FORM_flag || value.form == DW_FORM_flag_present)
		return value.form == DW_FORM_flag_present || value.number;
	return fall_back(die) && reader_flag(die->reader, die_handle(die), attribute);
}

void die_ranges(const struct die *die, uint64_t base, span_list *spans)
{
	const size_t before = spans->count;

	if (die->skimmed.unit && skim_ranges(&die->skimmed, spans))
		return;
	spans->count = before;
	if (fall_back(die))
		reader_ranges(die->reader, die_handle(die), base, spans);
}
