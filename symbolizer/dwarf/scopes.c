#include "dwarf/scopes.h"

#include <string.h>

void scopes_init(struct scopes *scopes, const struct die *root, const struct elf_file *file)
{
	*scopes = (struct scopes){ .reader = root->reader,
				   .unit = root->offset,
				   .base = die_address(root, DW_AT_low_pc),
				   .file = file };
	die_number(root, DW_AT_language, &scopes->language);
}

void scopes_use_split(struct scopes *scopes, const struct die *root)
{
	scopes->reader = root->reader;
	scopes->unit = root->offset;
	die_number(root, DW_AT_language, &scopes->language);
}

void scopes_trim(struct scopes *scopes)
{
	RELEASE(scopes->inlined);
	scopes->listed_for = 0;
}

/* Adds a scope for each range in `spans`. An inlined call with no code still gets a scope, as
 * the calls inside it need their caller. */
static void add_scopes(const struct scopes *scopes, struct scope scope, const span_list *spans,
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
}

enum sought {
	SOUGHT_FUNCTIONS,
	SOUGHT_CODELESS,
	SOUGHT_CALLS, /* Those that were inlined into one function. */
};

struct scope_search {
	struct scopes *scopes;
	enum sought sought;
	scope_list *list;
	span_list spans;
};

static bool is_wanted(const struct scope_search *search, unsigned tag)
{
	return tag ==
	       (search->sought == SOUGHT_CALLS ? DW_TAG_inlined_subroutine : DW_TAG_subprogram);
}

bool scopes_tag_is_block(unsigned tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool may_hold_wanted(const struct scope_search *search, unsigned tag)
{
	bool is_block = scopes_tag_is_block(tag);

	if (search->sought == SOUGHT_CALLS)
		return is_block;
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       (search->sought == SOUGHT_FUNCTIONS && search->scopes->state == SCOPES_ALL &&
		(is_block || tag == DW_TAG_subprogram || tag == DW_TAG_class_type ||
		 tag == DW_TAG_structure_type || tag == DW_TAG_union_type));
}

static void add_codeless(struct scope_search *search, const struct die *die)
{
	const struct span first = search->spans.count ? *search->spans.at : (struct span){ 0 };

	if (!die_flag(die, DW_AT_declaration) &&
	    !(first.end && elf_code_span(search->scopes->file, first.start)))
		*PUSH(*search->list) = (struct scope){ first.start, first.end, die->offset,
						       .named = die_origin(die) };
}

static void add_die(struct scope_search *search, const struct die *die, unsigned depth)
{
	uint64_t file = 0, line = 0;

	search->spans.count = 0;
	die_ranges(die, search->scopes->base, &search->spans);
	if (search->sought == SOUGHT_CODELESS)
		add_codeless(search, die);
	if (search->sought == SOUGHT_CODELESS || (!depth && !search->spans.count))
		return;

	struct scope scope = { .die = die->offset,
			       .named = die_origin(die),
			       .depth = (uint16_t)depth };

	if (depth) {
		scope.has_call_file = die_number(die, DW_AT_call_file, &file);
		die_number(die, DW_AT_call_line, &line);
	}
	scope.call_file = (uint32_t)file;
	scope.call_line = (uint32_t)line;
	add_scopes(search->scopes, scope, &search->spans, search->list);
}

static void walk(struct scope_search *search, struct die *parent, unsigned depth, unsigned nesting)
{
	for (struct die die = { 0 }; die_next_child(parent, &die);) {
		if (is_wanted(search, die.tag))
			add_die(search, &die, depth);
		if (nesting < SCOPES_MAX_NESTING && may_hold_wanted(search, die.tag))
			walk(search, &die, depth + (depth && is_wanted(search, die.tag)),
			     nesting + 1);
	}
}

/* Fills the list from below the DIE at `offset`, in the order of the tree. */
static void fill(struct scopes *scopes, uint64_t offset, enum sought sought, scope_list *list)
{
	struct scope_search search = { scopes, sought, .list = list };
	struct die top;

	list->count = 0;
	if (die_at(scopes->reader, offset, &top))
		walk(&search, &top, sought == SOUGHT_CALLS, 0);
	RELEASE(search.spans);
}

/* Lambdas, local classes and nested functions lie deep in the tree. The whole tree is walked only
 * if no top-level function covers the address. */
const struct scope *scopes_functions_at(struct scopes *scopes, uint64_t vaddr, size_t *count)
{
	for (*count = 0;;) {
		size_t rank = RANK(scopes->functions, vaddr);

		while (*count < rank && vaddr < scopes->functions.at[rank - 1 - *count].end &&
		       scopes->functions.at[rank - 1 - *count].start ==
			       scopes->functions.at[rank - 1].start)
			++*count;
		if (*count)
			return &scopes->functions.at[rank - *count];
		if (scopes->state == SCOPES_ALL)
			return NULL;
		scopes->state = scopes->state == SCOPES_UNREAD ? SCOPES_OUTERMOST : SCOPES_ALL;
		fill(scopes, scopes->unit, SOUGHT_FUNCTIONS, &scopes->functions);
		SORT_BY_KEY(scopes->functions);
	}
}

const scope_list *scopes_codeless(struct scopes *scopes)
{
	if (!scopes->has_codeless)
		fill(scopes, scopes->unit, SOUGHT_CODELESS, &scopes->codeless);
	scopes->has_codeless = true;
	return &scopes->codeless;
}

size_t scopes_at(struct scopes *scopes, const struct scope *function, uint64_t vaddr,
		 const struct scope *chain[MAX_SOURCE_FRAMES])
{
	const struct scope *path[SCOPES_MAX_NESTING + 2];
	size_t depth = 1;

	*chain = function;
	/* Addresses mostly come in order, so only the last function's calls are kept. */
	if (scopes->listed_for != function->die)
		fill(scopes, function->die, SOUGHT_CALLS, &scopes->inlined);
	scopes->listed_for = function->die;
	/* The deepest call that covers the address decides. DWARF 2 has no range lists, so the
	 * calls around it may not seem to cover it. */
	EACH (scope, scopes->inlined) {
		path[scope->depth] = scope;
		if (vaddr < scope->start || vaddr >= scope->end || scope->depth < depth ||
		    scope->depth >= MAX_SOURCE_FRAMES)
			continue;
		depth = scope->depth + 1u;
		memcpy(chain + 1, path + 1, scope->depth * sizeof(*chain));
	}
	return depth;
}
