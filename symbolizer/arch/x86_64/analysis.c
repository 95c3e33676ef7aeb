#include "arch/x86_64/analysis.h"

#include <string.h>

#include "arch/x86_64/registers.h"
#include "arch/x86_64/state.h"

#define MOST_STEPS 4096
/* How many calls deep it looks to learn whether a function returns. */
#define MOST_DEPTH 12
/* A PLT pushes two words for the lazy binder, whose address is the third word of the GOT. */
#define BINDER_WORDS_SIZE 16
#define BINDER_SLOT 16

enum returning {
	RETURNS_NEVER = 1,
	RETURNS_PERHAPS,
	RETURNS_AS_A_LEAF, /* gcc may call such a function with the stack out of alignment. */
};

struct analysis {
	struct module *module;
	const struct elf_file *file;
	import_list imports;
	uint64_t binder_slot;
	struct map returning; /* By a function's address. */
	unsigned depth;
};

struct step {
	uint64_t vaddr;
	struct x86_instruction instruction;
	struct x86_state before;
};

/* It goes in rounds, each of which passes one more call. A path with fewer calls is the surer. */
struct paths {
	struct analysis *analysis;
	struct span within;
	VECTOR(struct step) steps;
	struct map numbers;                   /* Of the steps, from 1, by their addresses. */
	address_list waiting, calls, endings; /* These hold indexes of steps. */
	bool is_cut;
};

static enum returning function_returns(struct analysis *analysis, uint64_t target);

static const struct import *import_at(const struct analysis *analysis, uint64_t slot)
{
	const size_t rank = RANK(analysis->imports, slot);

	return rank && analysis->imports.at[rank - 1].slot == slot ? &analysis->imports.at[rank - 1]
								   : NULL;
}

/* Some of these return for some arguments, but compilers know when they do not. */
static bool may_not_return(const struct import *import)
{
	static const char *const parts[] = { "abort",    "exit",      "Exit",    "longjmp",
					     "throw",    "_fail",     "fatal",   "Fatal",
					     "panic",    "terminate", "_Resume", "unexpected",
					     "_cxa_bad", "__assert" };
	static const char *const names[] = { "err",   "errx",  "verr",
					     "verrx", "error", "error_at_line" };

	if (!import || !import->name || strstr(import->name, "atexit"))
		return false;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (strstr(import->name, parts[i]))
			return true;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(import->name, names[i]) == 0)
			return true;
	return false;
}

static void reach(struct paths *paths, uint64_t vaddr, const struct x86_state *state)
{
	const uint64_t number = map_get(&paths->numbers, vaddr, 0).number;
	struct step step = { .vaddr = vaddr, .before = *state };

	if (number) {
		if (x86_state_merge(&paths->steps.at[number - 1].before, state))
			*PUSH(paths->waiting) = number - 1;
	} else if (paths->steps.count == MOST_STEPS) {
		paths->is_cut = true;
	} else if (vaddr >= paths->within.start && vaddr < paths->within.end &&
		   x86_decode(paths->analysis->file, vaddr, &step.instruction)) {
		*PUSH(paths->waiting) = paths->steps.count;
		*PUSH(paths->steps) = step;
		map_slot(&paths->numbers, vaddr, 0)->number = paths->steps.count;
	}
}

static void take_step(struct paths *paths, uint64_t index)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only steps that exist can wait. */
	const struct x86_instruction instruction = paths->steps.at[index].instruction;
	struct x86_state state = paths->steps.at[index].before;

	x86_state_apply(&state, &instruction);
	if (instruction.flow == X86_CALL)
		*PUSH(paths->calls) = index;
	else if (instruction.target)
		reach(paths, instruction.target, &state);
	else if (instruction.flow == X86_JUMP || instruction.flow == X86_LEAVE_FUNCTION)
		*PUSH(paths->endings) = index;
	if (instruction.flow == X86_ONWARD || instruction.flow == X86_BRANCH)
		reach(paths, instruction.next, &state);
}

static bool ends_its_function(struct module *module, const struct step *call)
{
	const struct symbol *symbol = symbols_find(module_symbols(module), call->vaddr);

	return symbol && call->instruction.next - symbol->start >= symbol->size;
}

static void pass_call(struct paths *paths, struct step call)
{
	struct analysis *analysis = paths->analysis;
	const enum returning returning =
		call.instruction.target ? function_returns(analysis, call.instruction.target)
		: may_not_return(import_at(analysis, call.instruction.slot)) ? RETURNS_NEVER
									     : RETURNS_PERHAPS;

	if (returning == RETURNS_NEVER || ends_its_function(analysis->module, &call))
		return;
	if (returning == RETURNS_PERHAPS && !call.before.call_sp.origin)
		call.before.call_sp = call.before.sp;
	reach(paths, call.instruction.next, &call.before);
}

/* False if there is nothing more to follow. */
static bool next_round(struct paths *paths)
{
	EACH (index, paths->calls)
		pass_call(paths, paths->steps.at[*index]);
	paths->calls.count = 0;

	const bool any = paths->waiting.count;

	while (paths->waiting.count)
		take_step(paths, paths->waiting.at[--paths->waiting.count]);
	return any && !paths->is_cut;
}

static void paths_init(struct paths *paths, struct analysis *analysis, uint64_t start,
		       struct span within)
{
	const struct x86_state first = x86_first_state();

	*paths = (struct paths){ .analysis = analysis, .within = within };
	reach(paths, start, &first);
}

static void paths_deinit(struct paths *paths)
{
	RELEASE(paths->steps);
	RELEASE(paths->waiting);
	RELEASE(paths->calls);
	RELEASE(paths->endings);
	map_deinit(&paths->numbers);
}

/* An indirect jump is a tail call if it goes to an import, or if it ends an epilogue. Any
 * other may be a switch. */
static bool rule_of_ending(const struct analysis *analysis, const struct step *ending,
			   struct frame_rule *rule)
{
	const struct x86_instruction *last = &ending->instruction;
	struct x86_state state = ending->before;

	if (last->slot && last->slot == analysis->binder_slot)
		x86_state_apply(&state, &(struct x86_instruction){ .effect = X86_ADJUST,
								   .amount = BINDER_WORDS_SIZE });
	else if (last->flow == X86_JUMP && !import_at(analysis, last->slot) && !state.is_leaving)
		return false;
	return x86_rule_from_return(&state, rule);
}

static enum returning find_return(struct paths *paths)
{
	enum returning best = RETURNS_NEVER;
	bool is_leaf = true;

	while (best == RETURNS_NEVER && next_round(paths)) {
		is_leaf &= !paths->calls.count;
		EACH (index, paths->endings) {
			const struct step *ending = &paths->steps.at[*index];
			const struct x86_value sp = ending->before.sp;

			if (ending->instruction.flow == X86_LEAVE_FUNCTION) {
				if (!sp.origin || (sp.origin == X86_FIRST_SP && !sp.offset))
					best = RETURNS_PERHAPS;
			} else if (!may_not_return(
					   import_at(paths->analysis, ending->instruction.slot))) {
				best = RETURNS_PERHAPS;
				is_leaf = false;
			}
		}
	}
	if (paths->is_cut)
		return RETURNS_PERHAPS;
	return best == RETURNS_PERHAPS && is_leaf ? RETURNS_AS_A_LEAF : best;
}

static enum returning function_returns(struct analysis *analysis, uint64_t target)
{
	const uint64_t known = map_get(&analysis->returning, target, 0).number;
	struct paths paths;

	if (known)
		return (enum returning)known;
	if (analysis->depth == MOST_DEPTH)
		return RETURNS_NEVER;
	/* If it returns at all, it does so on a path with no call of itself. */
	map_slot(&analysis->returning, target, 0)->number = RETURNS_NEVER;
	analysis->depth++;
	paths_init(&paths, analysis, target, (struct span){ 0, UINT64_MAX });

	const enum returning returning = find_return(&paths);

	paths_deinit(&paths);
	analysis->depth--;
	map_slot(&analysis->returning, target, 0)->number = returning;
	return returning;
}

/* A heap profile's first address lies in a call too, but not always at its first byte. */
static bool is_at(const struct step *step, const struct query *query)
{
	if (step->instruction.flow != X86_CALL)
		return query->interrupted && step->vaddr == query->vaddr;
	return query->interrupted
		       ? query->vaddr >= step->vaddr && query->vaddr < step->instruction.next
		       : step->instruction.next == query->vaddr + 1;
}

/* A part that the compiler has moved out of its function begins with that function's frame. */
static bool is_entry(const struct symbol *symbol)
{
	return symbol->is_function && !strstr(symbol->name, ".cold") &&
	       !strstr(symbol->name, ".__part.") && !strstr(symbol->name, ".eh");
}

/* In a stripped file, a table shows where a function begins with nothing but a return address. A
 * part that was moved out can begin so too, but then it has no frame that goes by rbp. */
static bool find_function(struct analysis *analysis, uint64_t vaddr, struct span *span)
{
	const struct symbol *symbol = symbols_find(module_symbols(analysis->module), vaddr);
	struct frame_rule first, here;

	if (symbol) {
		*span = (struct span){ symbol->start, symbol->start + symbol->size };
		return is_entry(symbol);
	}
	return module_frame_rule(analysis->module, vaddr, &here) && here.cfa_register == X86_RBP &&
	       module_function_span(analysis->module, vaddr, span) &&
	       module_frame_rule(analysis->module, span->start, &first) &&
	       first.cfa_register == X86_RSP && first.cfa_offset == (int32_t)sizeof(uint64_t);
}

static bool follow_from_entry(struct analysis *analysis, const struct query *query,
			      struct frame_rule *rule)
{
	const struct step *found = NULL;
	struct paths paths;
	struct span span;

	if (!find_function(analysis, query->vaddr, &span))
		return false;
	paths_init(&paths, analysis, span.start, span);
	for (size_t seen = 0; !found && next_round(&paths);)
		for (; seen < paths.steps.count && !found; seen++)
			found = is_at(&paths.steps.at[seen], query) ? &paths.steps.at[seen] : NULL;

	const bool has_rule = found && x86_rule_from_entry(&found->before, rule);

	paths_deinit(&paths);
	return has_rule;
}

/* One may go by rsp and another by rbp, and both be right. */
static bool contradict(const struct frame_rule *a, const struct frame_rule *b)
{
	return a->cfa_register == b->cfa_register && a->cfa_offset != b->cfa_offset;
}

/* A return address is judged by the call before it, as any call on a path is. */
static void start_at_call(struct paths *paths, struct analysis *analysis, uint64_t return_address)
{
	struct step call = { .vaddr = return_address - 1, .before = x86_first_state() };
	struct x86_instruction whole;

	*paths = (struct paths){ .analysis = analysis, .within = { 0, UINT64_MAX } };
	call.instruction.next = return_address;
	/* A direct call has five bytes, and one through the GOT has six. */
	for (uint64_t size = 5; size <= 6; size++)
		if (x86_decode(analysis->file, return_address - size, &whole) &&
		    whole.flow == X86_CALL && whole.next == return_address &&
		    (whole.slot || elf_code_span(analysis->file, whole.target)))
			call.instruction = whole;
	pass_call(paths, call);
}

static bool follow_to_return(struct analysis *analysis, const struct query *query,
			     struct frame_rule *rule)
{
	bool found = false, agreed = true;
	struct frame_rule other;
	struct paths paths;

	if (query->interrupted)
		paths_init(&paths, analysis, query->vaddr, (struct span){ 0, UINT64_MAX });
	else
		start_at_call(&paths, analysis, query->vaddr + 1);
	while (!found && next_round(&paths)) {
		EACH (index, paths.endings) {
			if (!rule_of_ending(analysis, &paths.steps.at[*index],
					    found ? &other : rule))
				continue;
			agreed &= !found || !contradict(rule, &other);
			found = true;
		}
	}
	paths_deinit(&paths);
	return found && agreed;
}

static struct analysis *analysis_of(struct code *code)
{
	if (code->analysis)
		return code->analysis;

	struct analysis *analysis = code->analysis = allocate(1, sizeof(*analysis));

	analysis->module = code->module;
	analysis->file = module_binary(code->module);
	analysis->binder_slot = elf_dynamic_value(analysis->file, DT_PLTGOT) + BINDER_SLOT;
	elf_list_imports(analysis->file, &analysis->imports);
	return analysis;
}

enum finding x86_analyse_frame(struct code *code, const struct query *query,
			       struct frame_rule *rule)
{
	return module_binary(code->module) && (follow_from_entry(analysis_of(code), query, rule) ||
					       follow_to_return(analysis_of(code), query, rule))
		       ? FINDING_RULE
		       : FINDING_NONE;
}

void x86_end_analysis(struct code *code)
{
	struct analysis *analysis = code->analysis;

	RELEASE(analysis->imports);
	map_deinit(&analysis->returning);
	free(analysis);
}
