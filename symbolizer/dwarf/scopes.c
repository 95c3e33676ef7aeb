#include "dwarf/scopes.h"

#include <string.h>

/* Adds a scope for each stretch in `spans`, and empties that. An inlined call with no code still
 * gets one, as the calls inside it need their caller. */
static void add_scopes(const struct scopes *scopes, struct scope scope, span_list *spans,
		       scope_list *list)
{
	/* Assemblers give a Thumb function's address with its low bit set. */
	uint64_t mask = code_address(scopes->file->arch, UINT64_MAX);
	size_t before = list->count;

	EACH (span, *spans) {
		if (!elf_code_span(scopes->file, span->start))
			continue;

		struct scope *added = PUSH(*list);

		*added = scope;
		added->start = span->start & mask;
		added->end = span->end & mask;
		added->entry = spans->at->start & mask;
	}
	if (scope.depth && list->count == before)
		*PUSH(*list) = scope;
	spans->count = 0;
}

/* What a walk is after: the unit's functions, or the calls that were inlined into one. */
struct hunt {
	struct scopes *scopes;
	bool for_calls;
	scope_list *list;
	span_list spans;
};

static bool is_wanted(const struct hunt *hunt, unsigned tag)
{
	return tag == (hunt->for_calls ? DW_TAG_inlined_subroutine : DW_TAG_subprogram);
}

static bool may_hold_wanted(const struct hunt *hunt, unsigned tag)
{
	bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;

	if (hunt->for_calls)
		return is_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       (hunt->scopes->state == SCOPES_ALL &&
		(is_block || tag == DW_TAG_subprogram || tag == DW_TAG_class_type ||
		 tag == DW_TAG_structure_type || tag == DW_TAG_union_type));
}

static void add_die(struct hunt *hunt, Dwarf_Die die, unsigned depth)
{
	struct reader *reader = hunt->scopes->reader;
	struct scope scope = { .die = reader_offset(reader, die), .depth = (uint16_t)depth };
	uint64_t file = 0, line = 0;

	scope.named.offset = scope.die;
	if (depth) {
		scope.has_call_file = reader_number(reader, die, DW_AT_call_file, &file);
		reader_number(reader, die, DW_AT_call_line, &line);
	}
	scope.call_file = (uint32_t)file;
	scope.call_line = (uint32_t)line;
	reader_ranges(reader, die, hunt->scopes->base, &hunt->spans);
	add_scopes(hunt->scopes, scope, &hunt->spans, hunt->list);
}

static void walk(struct hunt *hunt, Dwarf_Die parent, unsigned depth, unsigned nesting)
{
	struct reader *reader = hunt->scopes->reader;

	for (Dwarf_Die die = reader_child(reader, parent); die; die = reader_sibling(reader, die)) {
		Dwarf_Half tag = reader_tag(reader, die);

		if (is_wanted(hunt, tag))
			add_die(hunt, die, depth);
		if (nesting < SCOPES_MAX_NESTING && may_hold_wanted(hunt, tag))
			walk(hunt, die, depth + (depth && is_wanted(hunt, tag)), nesting + 1);
	}
}

static void add_skimmed(struct hunt *hunt, const struct skim_die *die, unsigned depth)
{
	struct skim *skim = &hunt->scopes->skim;
	struct scope scope = { .die = die->offset, .depth = (uint16_t)depth };

	skim_ranges(skim, die, &hunt->spans);
	if (!depth && !hunt->spans.count)
		return;
	scope.named = skim_origin(skim, die);
	scope.has_call_file = die->forms[SKIM_CALL_FILE];
	scope.call_file = scope.has_call_file ? (uint32_t)die->values[SKIM_CALL_FILE] : 0;
	scope.call_line = die->forms[SKIM_CALL_LINE] ? (uint32_t)die->values[SKIM_CALL_LINE] : 0;
	add_scopes(hunt->scopes, scope, &hunt->spans, hunt->list);
}

/* The same as walk(), over the children that come next. */
static void walk_skimming(struct hunt *hunt, unsigned depth, unsigned nesting)
{
	struct skim *skim = &hunt->scopes->skim;

	for (struct skim_die die; skim_next(skim, &die) && die.tag;) {
		if (is_wanted(hunt, die.tag))
			add_skimmed(hunt, &die, depth);
		if (die.has_children && nesting < SCOPES_MAX_NESTING &&
		    may_hold_wanted(hunt, die.tag))
			walk_skimming(hunt, depth + (depth && is_wanted(hunt, die.tag)),
				      nesting + 1);
		else
			skim_skip_children(skim, &die);
	}
}

/* Fills the list from below the DIE at `offset`, in the order of the tree. */
static void fill(struct scopes *scopes, uint64_t offset, bool for_calls, scope_list *list)
{
	struct hunt hunt = { scopes, for_calls, list, { 0 } };
	struct skim_die top;

	list->count = 0;
	if (scopes->is_skimmed) {
		scopes->skim.in.offset = (size_t)MIN(offset, scopes->skim.in.bytes.size);
		if (skim_next(&scopes->skim, &top) && top.has_children)
			walk_skimming(&hunt, for_calls, 0);
		scopes->is_skimmed = !scopes->skim.in.bad;
	}
	if (!scopes->is_skimmed) {
		Dwarf_Die die = reader_die(scopes->reader, offset);

		list->count = hunt.spans.count = 0;
		if (die)
			walk(&hunt, die, for_calls, 0);
		reader_release(die);
	}
	RELEASE(hunt.spans);
}

/* Lambdas, local classes and nested functions lie deep in the tree, so that is walked only for
 * an address that the quick walk did not cover. */
static const struct scope *function_at(struct scopes *scopes, uint64_t vaddr)
{
	if (scopes->state == SCOPES_UNREAD)
		scopes->is_skimmed = skim_open(&scopes->skim, scopes->reader, scopes->header);
	for (;;) {
		size_t rank = RANK(scopes->functions, vaddr);

		if (rank && vaddr < scopes->functions.at[rank - 1].end)
			return &scopes->functions.at[rank - 1];
		if (scopes->state == SCOPES_ALL)
			return NULL;
		scopes->state = scopes->state == SCOPES_UNREAD ? SCOPES_OUTERMOST : SCOPES_ALL;
		fill(scopes, scopes->unit, false, &scopes->functions);
		SORT(scopes->functions, compare_first_u64);
	}
}

size_t scopes_at(struct scopes *scopes, uint64_t vaddr, const struct scope **chain, size_t max)
{
	const struct scope *function = function_at(scopes, vaddr), *path[SCOPES_MAX_NESTING + 2];
	size_t depth = 1;

	if (!function)
		return 0;
	*chain = function;
	/* Addresses mostly come in order, so only the last function's calls are kept. */
	if (scopes->listed_for != function->die)
		fill(scopes, function->die, true, &scopes->inlined);
	scopes->listed_for = function->die;
	/* The deepest call decides. DWARF 2 has no ranges, so those around it may not cover it. */
	EACH (scope, scopes->inlined) {
		path[scope->depth] = scope;
		if (vaddr < scope->start || vaddr >= scope->end || scope->depth < depth ||
		    scope->depth >= max)
			continue;
		depth = scope->depth + 1u;
		memcpy(chain + 1, path + 1, scope->depth * sizeof(*chain));
	}
	return depth;
}
