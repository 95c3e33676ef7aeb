#include "dwarf/calls.h"

struct call {
	struct answer_head head;
	unsigned nesting;
	struct source_frame callee;
};

typedef VECTOR(struct call) call_list;

struct call_search {
	struct scopes *scopes;
	struct file_numbering files;
	call_list *calls;
};

static struct source_frame callee_of(const struct call_search *search, Dwarf_Die site, bool is_gnu)
{
	struct scopes *scopes = search->scopes;
	struct reader *reader = scopes->reader;
	Dwarf_Die origin =
		reader_follow(&reader, site, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin);
	span_list spans = { 0 };

	if (!origin)
		return (struct source_frame){ 0 };

	struct source_frame callee = describe_function(
		scopes, search->files,
		(struct die_ref){ reader_offset(reader, origin), reader != scopes->reader });

	reader_ranges(reader, origin, scopes->base, &spans);
	if (spans.count && elf_code_span(scopes->file, spans.at->start))
		callee.start = code_address(scopes->file->arch, spans.at->start);
	RELEASE(spans);
	reader_release(origin);
	return callee;
}

static void add_call(const struct call_search *search, Dwarf_Die site, bool is_gnu,
		     unsigned nesting)
{
	struct reader *reader = search->scopes->reader;
	const struct elf_file *file = search->scopes->file;
	struct answer_head head = {
		reader_address(reader, site, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc), 0
	};

	if (reader_flag(reader, site, is_gnu ? DW_AT_GNU_tail_call : DW_AT_call_tail_call))
		head.flags |= ANSWER_TAIL_CALL;
	if (!head.address) {
		head.address = reader_address(reader, site, DW_AT_call_pc);
		head.flags |= ANSWER_AT_JUMP;
	}
	head.address = code_address(file->arch, head.address);
	*PUSH(*search->calls) = (struct call){ head, nesting, callee_of(search, site, is_gnu) };
}

static void walk(const struct call_search *search, Dwarf_Die parent, unsigned nesting)
{
	struct reader *reader = search->scopes->reader;

	for (Dwarf_Die die = reader_child(reader, parent); die; die = reader_sibling(reader, die)) {
		Dwarf_Half tag = reader_tag(reader, die);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			add_call(search, die, tag == DW_TAG_GNU_call_site, nesting);
		else if (nesting < SCOPES_MAX_NESTING && scopes_tag_is_block(tag))
			walk(search, die, nesting + 1);
	}
}

static bool lists_all_tail_calls(struct reader *reader, Dwarf_Die function)
{
	static const Dwarf_Half promises[] = {
		DW_AT_call_all_calls,          DW_AT_call_all_tail_calls,
		DW_AT_call_all_source_calls,   DW_AT_GNU_all_call_sites,
		DW_AT_GNU_all_tail_call_sites, DW_AT_GNU_all_source_call_sites
	};

	for (size_t i = 0; i < COUNT_OF(promises); i++)
		if (reader_flag(reader, function, promises[i]))
			return true;
	return false;
}

static call_list read_calls(struct calling_function function)
{
	Dwarf_Die die = reader_die(function.scopes->reader, function.scope->die);
	call_list calls = { 0 };

	if (die)
		walk(&(struct call_search){ function.scopes, function.files, &calls }, die, 0);
	reader_release(die);
	return calls;
}

/* Equal code has its calls listed in the same order, if they lie in the same scopes. */
static void take_callees(call_list *calls, struct calling_function twin)
{
	call_list others = read_calls(twin);
	bool are_paired = others.count == calls->count;

	for (size_t i = 0; are_paired && i < others.count; i++) {
		are_paired =
			others.at[i].nesting == calls->at[i].nesting &&
			!((others.at[i].head.flags ^ calls->at[i].head.flags) & ANSWER_TAIL_CALL);
		calls->at[i].callee = others.at[i].callee;
	}
	if (!are_paired)
		calls->count = 0;
	RELEASE(others);
}

void calls_list(struct calling_function placed, struct calling_function named, uint64_t vaddr,
		struct answer_sink sink)
{
	struct reader *reader = placed.scopes->reader;
	Dwarf_Die die = reader_die(reader, placed.scope->die);

	if (!die)
		return;
	sink.put(sink.arg,
		 (struct answer_head){ placed.scope->start, lists_all_tail_calls(reader, die)
								    ? ANSWER_ALL_TAIL_CALLS
								    : 0 },
		 &(struct source_frame){ .start = placed.scope->entry }, 1);
	reader_release(die);
	if (vaddr != placed.scope->start)
		return;

	call_list calls = read_calls(placed);

	if (named.scope != placed.scope)
		take_callees(&calls, named);
	EACH (call, calls)
		sink.put(sink.arg, call->head, &call->callee, 1);
	RELEASE(calls);
}
