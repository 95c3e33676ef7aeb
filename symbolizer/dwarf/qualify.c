#include "dwarf/qualify.h"

#include <string.h>

#include "dwarf/skim.h"

#define MAX_REFERENCES 8
#define MAX_DEPTH 64

struct child {
	uint64_t offset;
	Dwarf_Half tag;
};

typedef VECTOR(struct child) child_list;

static bool skim_children(struct reader *reader, Dwarf_Die parent, child_list *children)
{
	struct skim *skim =
		skim_at(reader, reader_unit_header(reader, parent), reader_offset(reader, parent));
	struct skim_die die;

	if (skim && skim_next(skim, &die) && die.has_children)
		for (; skim_next(skim, &die) && die.tag; skim_skip_children(skim, &die))
			*PUSH(*children) = (struct child){ die.offset, (Dwarf_Half)die.tag };
	return skim && !skim->in.bad;
}

static const child_list *children_of(struct reader *reader, uint64_t parent)
{
	union map_value *slot = map_slot(&reader->children, parent, 0);

	if (slot->pointer)
		return slot->pointer;

	child_list *children = slot->pointer = pool_allocate(&reader->pool, sizeof(*children));
	Dwarf_Die top = reader_die(reader, parent);

	if (top && !skim_children(reader, top, children)) {
		children->count = 0;
		for (Dwarf_Die die = reader_child(reader, top); die;
		     die = reader_sibling(reader, die))
			*PUSH(*children) = (struct child){ reader_offset(reader, die),
							   reader_tag(reader, die) };
	}
	reader_release(top);
	return children;
}

/* Finds the enclosing DIE by descending from the unit, as DWARF has no links to parents. Lexical
 * blocks are skipped. If the owner is the unit, its tag is 0. */
static struct child owner_of(struct reader *reader, Dwarf_Die die)
{
	const uint64_t offset = reader_offset(reader, die);
	Dwarf_Off at = 0;

	if (!reader_ok(reader, dwarf_CU_dieoffset_given_die(die, &at, &reader->error)))
		return (struct child){ 0 };

	struct child owner = { at, 0 };

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		const child_list *children = children_of(reader, at);
		size_t rank = RANK(*children, offset);

		if (!rank || children->at[rank - 1].offset == offset)
			break;
		at = children->at[rank - 1].offset;
		if (children->at[rank - 1].tag != DW_TAG_lexical_block)
			owner = children->at[rank - 1];
	}
	return owner;
}

static bool is_class(Dwarf_Half tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool has_name(struct reader *reader, uint64_t offset, const char *start)
{
	Dwarf_Die die = reader_die(reader, offset);
	const char *name = die ? reader_string(reader, die, DW_AT_name) : NULL;

	reader_release(die);
	return name && strncmp(name, start, strlen(start)) == 0;
}

/* Counts the unnamed classes in `parent` and in its blocks, up to the one at `offset`. */
static unsigned count_unnamed(struct reader *reader, uint64_t parent, uint64_t offset, int depth)
{
	unsigned count = 0;

	EACH (child, *children_of(reader, parent)) {
		if (child->offset > offset)
			break;
		if (child->tag == DW_TAG_lexical_block && depth < MAX_DEPTH)
			count += count_unnamed(reader, child->offset, offset, depth + 1);
		else if (is_class(child->tag))
			count += !has_name(reader, child->offset, "");
	}
	return count;
}

/* A lambda has no line or number in DWARF, so it is numbered among the unnamed classes beside
 * it. */
static const char *invent_name(struct reader *reader, Dwarf_Die die, struct child owner)
{
	const uint64_t offset = reader_offset(reader, die);
	const Dwarf_Half tag = reader_tag(reader, die);
	bool is_lambda = false;

	if (!is_class(tag))
		return tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
	EACH (child, *children_of(reader, offset))
		is_lambda |= child->tag == DW_TAG_subprogram &&
			     has_name(reader, child->offset, "operator()");
	return pool_format(&reader->pool, "{%s %u}", is_lambda ? "lambda" : "unnamed type",
			   count_unnamed(reader, owner.offset, offset, 0));
}

static const char *qualify(struct reader *reader, uint64_t offset, int depth);

/* Frees `die`. Its origin or specification is followed first, as only that lies in the right
 * scope. */
static const char *name_in_full(struct reader *reader, Dwarf_Die die, int depth)
{
	const char *name = NULL;

	for (int hops = 0;; hops++) {
		struct reader *other = reader;
		Dwarf_Die next = NULL;

		name = name ? name : reader_string(reader, die, DW_AT_name);
		if (hops < MAX_REFERENCES)
			next = reader_follow(&other, die, DW_AT_abstract_origin);
		if (hops < MAX_REFERENCES && !next)
			next = reader_follow(&other, die, DW_AT_specification);
		if (!next)
			break;
		reader_release(die);
		die = next;
		reader = other;
	}

	struct child owner = owner_of(reader, die);
	const char *scope = owner.tag ? qualify(reader, owner.offset, depth + 1) : NULL;

	name = name ? name : invent_name(reader, die, owner);
	reader_release(die);
	return scope ? pool_format(&reader->pool, "%s::%s", scope, name) : name;
}

static const char *qualify(struct reader *reader, uint64_t offset, int depth)
{
	const char *name = map_get(&reader->qualified, offset, 0).pointer;
	Dwarf_Die die = name || depth == MAX_DEPTH ? NULL : reader_die(reader, offset);

	if (die) {
		name = name_in_full(reader, die, depth);
		map_slot(&reader->qualified, offset, 0)->pointer = (void *)name;
	}
	return name;
}

const char *qualify_name(struct reader *reader, uint64_t offset)
{
	return qualify(reader, offset, 0);
}
