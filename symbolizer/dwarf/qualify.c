#include "dwarf/qualify.h"

#include <string.h>

#include "dwarf/die.h"

#define MAX_REFERENCES 8
#define MAX_DEPTH 64

struct child {
	uint64_t offset;
	unsigned tag;
};

typedef VECTOR(struct child) child_list;

static const child_list *children_of(struct reader *reader, uint64_t parent)
{
	union map_value *slot = map_slot(&reader->children, parent, 0);

	if (slot->pointer)
		return slot->pointer;

	child_list *children = slot->pointer = pool_allocate(&reader->pool, sizeof(*children));
	struct die top;

	if (die_at(reader, parent, &top))
		for (struct die die = { 0 }; die_next_child(&top, &die);)
			*PUSH(*children) = (struct child){ die.offset, die.tag };
	return children;
}

/* Finds the enclosing DIE by descending from the unit, as DWARF has no links to parents. Lexical
 * blocks are skipped. If the owner is the unit, its tag is 0. */
static struct child owner_of(const struct die *die)
{
	uint64_t at = die_unit(die);
	struct child owner = { at, 0 };

	for (int depth = 0; at && depth < MAX_DEPTH; depth++) {
		const child_list *children = children_of(die->reader, at);
		size_t rank = RANK(*children, die->offset);

		if (!rank || children->at[rank - 1].offset == die->offset)
			break;
		at = children->at[rank - 1].offset;
		if (children->at[rank - 1].tag != DW_TAG_lexical_block)
			owner = children->at[rank - 1];
	}
	return owner;
}

static bool is_class(unsigned tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool has_name(struct reader *reader, uint64_t offset, const char *start)
{
	struct die die;
	const char *name = die_at(reader, offset, &die) ? die_string(&die, DW_AT_name) : NULL;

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
static const char *invent_name(const struct die *die, struct child owner)
{
	struct reader *reader = die->reader;
	bool is_lambda = false;

	if (!is_class(die->tag))
		return die->tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
	EACH (child, *children_of(reader, die->offset))
		is_lambda |= child->tag == DW_TAG_subprogram &&
			     has_name(reader, child->offset, "operator()");
	return pool_format(&reader->pool, "{%s %u}", is_lambda ? "lambda" : "unnamed type",
			   count_unnamed(reader, owner.offset, die->offset, 0));
}

static const char *qualify(struct reader *reader, uint64_t offset, int depth);

/* The DIE's origin or specification is followed first, as only that lies in the right scope. */
static const char *name_in_full(struct die die, int depth)
{
	const char *name = die_string(&die, DW_AT_name);

	for (int hops = 0; hops < MAX_REFERENCES && die_go_to_origin(&die); hops++)
		name = name ? name : die_string(&die, DW_AT_name);

	struct child owner = owner_of(&die);
	const char *scope = owner.tag ? qualify(die.reader, owner.offset, depth + 1) : NULL;

	name = name ? name : invent_name(&die, owner);
	return scope ? pool_format(&die.reader->pool, "%s::%s", scope, name) : name;
}

static const char *qualify(struct reader *reader, uint64_t offset, int depth)
{
	const char *name = map_get(&reader->qualified, offset, 0).pointer;
	struct die die;

	if (!name && depth < MAX_DEPTH && die_at(reader, offset, &die)) {
		name = name_in_full(die, depth);
		map_slot(&reader->qualified, offset, 0)->pointer = (void *)name;
	}
	return name;
}

const char *qualify_name(struct reader *reader, uint64_t offset)
{
	return qualify(reader, offset, 0);
}
