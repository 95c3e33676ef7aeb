#include "dwarf/describe.h"

#include "dwarf/lines.h"
#include "dwarf/qualify.h"

#define MAX_REFERENCES 8

struct describer {
	struct scopes *scopes;
	struct file_numbering files;
};

static const char *declared_in(const struct describer *describer, struct reader *reader,
			       Dwarf_Die die)
{
	Dwarf_Off unit;
	uint64_t number;

	if (!reader_number(reader, die, DW_AT_decl_file, &number) ||
	    !reader_ok(reader, dwarf_CU_dieoffset_given_die(die, &unit, &reader->error)))
		return NULL;
	if (reader == describer->scopes->reader && unit == describer->scopes->unit)
		return lines_file_name(describer->files.reader, describer->files.unit, number);
	return lines_file_name(reader, unit, number);
}

static bool is_cxx(const struct scopes *scopes)
{
	/* DW_LANG values for C++98 to C++20, as numbers since older headers lack some names. */
	static const uint8_t languages[] = { 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b };

	for (size_t i = 0; i < COUNT_OF(languages); i++)
		if (scopes->language == languages[i])
			return true;
	return false;
}

static const char *linkage_name(struct reader *reader, Dwarf_Die die)
{
	const char *name = reader_string(reader, die, DW_AT_linkage_name);

	return name ? name : reader_string(reader, die, DW_AT_MIPS_linkage_name);
}

/* Frees `die`, and returns the next DIE that describes the same function. */
static Dwarf_Die follow(struct reader **reader, Dwarf_Die die)
{
	Dwarf_Die next = reader_follow(reader, die, DW_AT_abstract_origin);

	if (!next)
		next = reader_follow(reader, die, DW_AT_specification);
	reader_release(die);
	return next;
}

static const char *read_name(struct reader *reader, uint64_t offset)
{
	Dwarf_Die die = reader_die(reader, offset);
	const char *name = NULL, *plain = NULL;

	for (int hops = 0; die && hops < MAX_REFERENCES; hops++, die = follow(&reader, die)) {
		name = linkage_name(reader, die);
		if (name)
			break;
		plain = plain ? plain : reader_string(reader, die, DW_AT_name);
	}
	reader_release(die);
	return name ? name : plain;
}

static struct reader *reader_of(const struct scopes *scopes, struct die_ref die)
{
	return die.is_shared ? scopes->reader->shared : scopes->reader;
}

const char *describe_name(struct scopes *scopes, struct die_ref die)
{
	struct reader *reader = reader_of(scopes, die);
	bool is_new;

	if (!reader)
		return NULL;

	union map_value *slot = map_insert(&reader->names, die.offset, 0, &is_new);

	if (is_new)
		slot->pointer = (void *)read_name(reader, die.offset);
	return slot->pointer;
}

/* Gathers a function's name from the chain of DIEs that describe it. */
static void read_description(const struct describer *describer, struct reader *reader,
			     uint64_t offset, struct source_frame *frame)
{
	Dwarf_Die die = reader_die(reader, offset);
	struct reader *first = reader;
	const bool is_rust = describer->scopes->language == DW_LANG_Rust;
	const char *plain = NULL;
	uint64_t line;

	for (int hops = 0; die && hops < MAX_REFERENCES; hops++) {
		frame->name = frame->name ? frame->name : linkage_name(reader, die);
		if (!plain && (!frame->name || is_rust))
			plain = reader_string(reader, die, DW_AT_name);
		if (!frame->declared_in)
			frame->declared_in = declared_in(describer, reader, die);
		if (!frame->declared_at && reader_number(reader, die, DW_AT_decl_line, &line))
			frame->declared_at = (unsigned)line;
		if (frame->name && frame->declared_in && frame->declared_at)
			break;
		die = follow(&reader, die);
	}
	reader_release(die);
	if (!frame->name && plain && is_cxx(describer->scopes))
		frame->qualified = qualify_name(first, offset);
	if (!frame->name)
		frame->name = plain;
	if (is_rust)
		frame->plain = plain;
}

struct source_frame describe_function(struct scopes *scopes, struct file_numbering files,
				      struct die_ref die)
{
	struct reader *reader = reader_of(scopes, die);

	if (!reader)
		return (struct source_frame){ 0 };

	union map_value *slot = map_slot(&reader->described, die.offset, 0);

	if (!slot->pointer) {
		slot->pointer = pool_allocate(&reader->pool, sizeof(struct source_frame));
		read_description(&(struct describer){ scopes, files }, reader, die.offset,
				 slot->pointer);
	}
	return *(const struct source_frame *)slot->pointer;
}

size_t describe_frames(struct scopes *scopes, struct file_numbering files,
		       const struct scope *function, uint64_t vaddr,
		       struct source_frame frames[MAX_SOURCE_FRAMES])
{
	const struct scope *chain[MAX_SOURCE_FRAMES];
	size_t depth = scopes_at(scopes, function, vaddr, chain);

	for (size_t i = 0; i < depth; i++) {
		/* A caller's file and line are recorded in the call that was inlined into it. */
		const struct scope *call = i ? chain[depth - i] : NULL;

		frames[i] = describe_function(scopes, files, chain[depth - 1 - i]->named);
		if (call && call->has_call_file)
			frames[i].file = lines_file_name(files.reader, files.unit, call->call_file);
		frames[i].line = call ? call->call_line : 0;
	}
	frames[depth - 1].start = chain[0]->entry;
	return depth;
}
