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

static struct source_frame callee_of(const struct call_search *search, const struct die *site,
				     bool is_gnu)
{
	struct scopes *scopes = search->scopes;
	struct die origin;
	span_list spans = { 0 };

	if (!die_follow(site, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &origin))
		return (struct source_frame){ 0 };

	struct source_frame callee = describe_function(
		scopes, search->files,
		(struct die_ref){ origin.offset, origin.reader != scopes->reader });

	die_ranges(&origin, scopes->base, &spans);
	if (spans.count && elf_code_span(scopes->file, spans.at->start))
		callee.start = code_address(scopes->file->arch, spans.at->start);
	RELEASE(spans);
	return callee;
}

static void add_call(const struct call_search *search, const struct die *site, bool is_gnu,
		     unsigned nesting)
{
	const struct elf_file *file = search->scopes->file;
	struct answer_head head = { die_address(site, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc),
				    0 };

	if (die_flag(site, is_gnu ? DW_AT_GNU_tail_call : DW_AT_call_tail_call))
		head.flags |= ANSWER_TAIL_CALL;
	if (!head.address) {
		head.address = die_address(site, DW_AT_call_pc);
		head.flags |= ANSWER_AT_JUMP;
	}
	head.address = code_address(file->arch, head.address);
	*PUSH(*search->calls) = (struct call){ head, nesting, callee_of(search, site, is_gnu) };
}

static void walk(const struct call_search *search, struct die *parent, unsigned nesting)
{
	for (struct die die = { 0 }; die_next_child(parent, &die);) {
		if (die.tag == DW_TAG_call_site || die.tag == DW_TAG_GNU_call_site)
			add_call(search, &die, die.tag == DW_TAG_GNU_call_site, nesting);
		else if (nesting < SCOPES_MAX_NESTING && scopes_tag_is_block(die.tag))
			walk(search, &die, nesting + 1);
	}
}

static bool lists_all_tail_calls(const struct die *function)
{
	static const Dwarf_Half promises[] = {
		DW_AT_call_all_calls,          DW_AT_call_all_tail_calls,
		DW_AT_call_all_source_calls,   DW_AT_GNU_all_call_sites,
		DW_AT_GNU_all_tail_call_sites, DW_AT_GNU_all_source_call_sites
	};

	for (size_t i = 0; i < COUNT_OF(promises); i++)
		if (die_flag(function, promises[i]))
			return true;
	return false;
}

static call_list read_calls(struct calling_function function)
{
	struct die die;
	call_list calls = { 0 };

	if (die_at(function.scopes->reader, function.scope->die, &die))
		walk(&(struct call_search){ function.scopes, function.files, &calls }, &die, 0);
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
	struct die die;

	if (!die_at(placed.scopes->reader, placed.scope->die, &die))
		return;
	sink.put(sink.arg,
		 (struct answer_head){ placed.scope->start,
				       lists_all_tail_calls(&die) ? ANSWER_ALL_TAIL_CALLS : 0 },
		 &(struct source_frame){ .start = placed.scope->entry }, 1);
	if (vaddr != placed.scope->start)
		return;

	call_list calls = read_calls(placed);

	if (named.scope != placed.scope)
		take_callees(&calls, named);
	EACH (call, calls)
		sink.put(sink.arg, call->head, &call->callee, 1);
	RELEASE(calls);
}
