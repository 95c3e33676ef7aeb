#include "dwarf/describe.h"

#include "dwarf/lines.h"
#include "dwarf/qualify.h"

#define MAX_REFERENCES 8

struct describer {
	struct scopes *scopes;
	struct file_numbering files;
};

static const char *declared_in(const struct describer *describer, const struct die *die)
{
	uint64_t number;
	const uint64_t unit = die_number(die, DW_AT_decl_file, &number) ? die_unit(die) : 0;

	if (!unit)
		return NULL;
	if (die->reader == describer->scopes->reader && unit == describer->scopes->unit)
		return lines_file_name(describer->files.reader, describer->files.unit, number);
	return lines_file_name(die->reader, unit, number);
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

static const char *linkage_name(const struct die *die)
{
	const char *name = die_string(die, DW_AT_linkage_name);

	return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

static const char *read_name(struct reader *reader, uint64_t offset)
{
	struct die die;
	bool found = die_at(reader, offset, &die);
	const char *plain = NULL;

	for (int hops = 0; found && hops < MAX_REFERENCES; hops++, found = die_go_to_origin(&die)) {
		const char *name = linkage_name(&die);

		if (name)
			return name;
		plain = plain ? plain : die_string(&die, DW_AT_name);
	}
	return plain;
}

static struct reader *reader_of(const struct scopes *scopes, struct die_ref die)
{
	return die.is_shared ? scopes->reader->shared : scopes->reader;
}

const char *describe_name(struct scopes *scopes, struct die_ref die)
{
	struct reader *reader = reader_of(scopes, die);

	return reader ? read_name(reader, die.offset) : NULL;
}

/* Gathers a function's name from the chain of DIEs that describe it. */
static void read_description(const struct describer *describer, struct reader *reader,
			     uint64_t offset, struct source_frame *frame)
{
	struct die die;
	bool found = die_at(reader, offset, &die);
	const bool is_rust = describer->scopes->language == DW_LANG_Rust;
	const char *plain = NULL;
	uint64_t line;

	for (int hops = 0; found && hops < MAX_REFERENCES; hops++) {
		frame->name = frame->name ? frame->name : linkage_name(&die);
		if (!plain && (!frame->name || is_rust))
			plain = die_string(&die, DW_AT_name);
		if (!frame->declared_in)
			frame->declared_in = declared_in(describer, &die);
		if (!frame->declared_at && die_number(&die, DW_AT_decl_line, &line))
			frame->declared_at = (unsigned)line;
		if (frame->name && frame->declared_in && frame->declared_at)
			break;
		found = die_go_to_origin(&die);
	}
	if (!frame->name && plain && is_cxx(describer->scopes))
		frame->qualified = qualify_name(reader, offset);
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
