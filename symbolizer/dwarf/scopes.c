#include "dwarf/scopes.h"

#include <string.h>

#include "dwarf/lines.h"

#define MAX_NESTING 256
#define MAX_REFERENCES 8

static void add_scopes(const struct scopes *scopes, Dwarf_Die die, unsigned depth, scope_list *list)
{
	span_list spans = { 0 };

	reader_ranges(scopes->reader, die, scopes->base, &spans);
	EACH (span, spans) {
		/* Assemblers give a Thumb function's address with its low bit set. */
		uint64_t mask = code_address(scopes->file->machine, UINT64_MAX);

		if (elf_code_span(scopes->file, span->start))
			*PUSH(*list) = (struct scope){ span->start & mask, span->end & mask,
						       reader_offset(scopes->reader, die),
						       spans.at->start & mask, depth };
	}
	RELEASE(spans);
}

static bool may_hold_functions(Dwarf_Half tag, bool thorough)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       (thorough && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
			     tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
			     tag == DW_TAG_union_type || tag == DW_TAG_inlined_subroutine));
}

static void find_functions(struct scopes *scopes, Dwarf_Die parent, unsigned nesting)
{
	struct reader *reader = scopes->reader;

	for (Dwarf_Die die = reader_child(reader, parent); die; die = reader_sibling(reader, die)) {
		Dwarf_Half tag = reader_tag(reader, die);

		if (tag == DW_TAG_subprogram)
			add_scopes(scopes, die, 0, &scopes->functions);
		if (may_hold_functions(tag, scopes->state == SCOPES_ALL) && nesting < MAX_NESTING)
			find_functions(scopes, die, nesting + 1);
	}
}

static void find_inlined(const struct scopes *scopes, Dwarf_Die parent, unsigned depth,
			 unsigned nesting, scope_list *list)
{
	struct reader *reader = scopes->reader;

	for (Dwarf_Die die = reader_child(reader, parent); die; die = reader_sibling(reader, die)) {
		Dwarf_Half tag = reader_tag(reader, die);
		bool inlined = tag == DW_TAG_inlined_subroutine;
		size_t before = list->count;

		if (inlined)
			add_scopes(scopes, die, depth, list);
		if (inlined && list->count == before)
			*PUSH(*list) =
				(struct scope){ .die = reader_offset(reader, die), .depth = depth };
		if (nesting < MAX_NESTING && (inlined || tag == DW_TAG_lexical_block ||
					      tag == DW_TAG_try_block || tag == DW_TAG_catch_block))
			find_inlined(scopes, die, depth + inlined, nesting + 1, list);
	}
}

/* Lambdas, local classes and nested functions lie deep in the tree, so that is walked only for
 * an address that the quick walk did not cover. */
static const struct scope *function_at(struct scopes *scopes, uint64_t vaddr)
{
	for (;;) {
		size_t rank = RANK(scopes->functions, vaddr);

		if (rank && vaddr < scopes->functions.at[rank - 1].end)
			return &scopes->functions.at[rank - 1];
		if (scopes->state == SCOPES_ALL)
			return NULL;
		scopes->state = scopes->state == SCOPES_UNREAD ? SCOPES_OUTERMOST : SCOPES_ALL;
		scopes->functions.count = 0;

		Dwarf_Die unit = reader_die(scopes->reader, scopes->unit);

		if (unit)
			find_functions(scopes, unit, 0);
		reader_release(unit);
		SORT(scopes->functions, compare_first_u64);
	}
}

/* In the order of the tree, so that each call comes after the one that holds it. */
static const scope_list *inlined_in(struct scopes *scopes, const struct scope *function)
{
	union map_value *slot = map_slot(&scopes->inlined, function->die, 0);

	if (!slot->number) {
		Dwarf_Die die = reader_die(scopes->reader, function->die);
		scope_list *list = PUSH(scopes->lists);

		if (die)
			find_inlined(scopes, die, 1, 0, list);
		reader_release(die);
		slot->number = scopes->lists.count;
	}
	return &scopes->lists.at[slot->number - 1];
}

static const char *file_of(const struct scopes *scopes, struct reader *reader, Dwarf_Die die,
			   Dwarf_Half attribute)
{
	Dwarf_Off unit;
	uint64_t number;

	if (!reader_number(reader, die, attribute, &number) ||
	    !reader_ok(reader, dwarf_CU_dieoffset_given_die(die, &unit, &reader->error)))
		return NULL;
	if (reader == scopes->reader && unit == scopes->unit)
		return lines_file_name(scopes->lines_reader, scopes->lines_unit, number);
	return lines_file_name(reader, unit, number);
}

/* Gathers a function's name from the chain of DIEs that describe it. Frees `die`. */
static void describe(const struct scopes *scopes, Dwarf_Die die, struct source_frame *frame)
{
	struct reader *reader = scopes->reader;
	const char *plain = NULL;
	uint64_t line;

	for (int hops = 0; die && !frame->name && hops < MAX_REFERENCES; hops++) {
		frame->name = reader_string(reader, die, DW_AT_linkage_name);
		if (!frame->name)
			frame->name = reader_string(reader, die, DW_AT_MIPS_linkage_name);
		if (!plain)
			plain = reader_string(reader, die, DW_AT_name);
		if (!frame->declared_in)
			frame->declared_in = file_of(scopes, reader, die, DW_AT_decl_file);
		if (!frame->declared_at && reader_number(reader, die, DW_AT_decl_line, &line))
			frame->declared_at = (unsigned)line;

		Dwarf_Die next = reader_follow(&reader, die, DW_AT_abstract_origin);

		if (!next)
			next = reader_follow(&reader, die, DW_AT_specification);
		reader_release(die);
		die = next;
	}
	reader_release(die);
	if (!frame->name)
		frame->name = plain;
}

size_t scopes_frames(struct scopes *scopes, uint64_t vaddr, struct source_frame *frames, size_t max)
{
	const struct scope *function = function_at(scopes, vaddr);
	uint64_t path[MAX_NESTING + 2], chain[MAX_NESTING + 2], line;
	size_t depth = 1;

	if (!function || !max)
		return 0;
	chain[0] = function->die;

	const scope_list *inlined = inlined_in(scopes, function);

	/* The deepest call decides. DWARF 2 has no ranges, so those around it may not cover it. */
	EACH (scope, *inlined) {
		path[scope->depth] = scope->die;
		if (vaddr < scope->start || vaddr >= scope->end || scope->depth < depth ||
		    scope->depth >= max)
			continue;
		depth = scope->depth + 1;
		memcpy(chain + 1, path + 1, scope->depth * sizeof(*chain));
	}
	for (size_t i = 0; i < depth; i++)
		frames[i] = (struct source_frame){ 0 };
	for (size_t i = 0; i < depth; i++) {
		Dwarf_Die die = reader_die(scopes->reader, chain[depth - 1 - i]);

		/* An inlined call holds the place in its caller where it was made. */
		if (die && i + 1 < depth) {
			frames[i + 1].file = file_of(scopes, scopes->reader, die, DW_AT_call_file);
			reader_number(scopes->reader, die, DW_AT_call_line, &line);
			frames[i + 1].line = (unsigned)line;
		}
		describe(scopes, die, &frames[i]);
	}
	frames[depth - 1].start = function->entry;
	return depth;
}

void scopes_deinit(struct scopes *scopes)
{
	EACH (list, scopes->lists)
		RELEASE(*list);
	RELEASE(scopes->lists);
	RELEASE(scopes->functions);
	map_deinit(&scopes->inlined);
}
