#include "references/facts.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "module/alternatives.h"
#include "module/demangle.h"
#include "references/ifuncs.h"
#include "references/references.h"
#include "references/strings.h"

/* A string with more letters than this says no more in the room that it gets. */
#define TELLING_LETTERS 32

struct module_tables {
	struct code *code;
	ifunc_target_list ifunc_targets;
};

/* The compiler adds calls to these, so they say nothing of what a function is for. */
static const char *const helper_prefixes[] = {
	"__aeabi_",       "__aarch64_",    "__gnu_thumb",    "__stack_chk_",     "_Unwind_Resume",
	"__cxa_begin_",   "__cxa_end_",    "__cxa_guard_",   "__cxa_free_",      "__cxa_allocate_",
	"__tls_get_addr", "__gmon_start_", "_ZSt9terminate", "__errno_location", "__assert_fail",
};

/* So many functions call these that they are listed last. */
static const char *const common_prefixes[] = {
	"mem",       "__mem",          "strlen",        "strcmp",   "malloc",
	"calloc",    "realloc",        "free",          "abort",    "operator ",
	"dcgettext", "pthread_mutex_", "std::__throw_", "__ctype_", "__lll_",
};

static bool has_any_prefix(const char *name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

static bool is_worth_listing(const char *name)
{
	return name && *name && !has_any_prefix(name, helper_prefixes, COUNT_OF(helper_prefixes));
}

static void add_name(string_list *names, const char *name, struct pool *pool)
{
	if (is_worth_listing(name))
		*PUSH(*names) = pool_intern(pool, demangle(name, false, pool).brief);
}

static void add_target(string_list *names, struct module *module, uint64_t target,
		       struct pool *pool)
{
	const uint64_t vaddr = code_address(module_binary(module)->arch, target);
	const struct symbol *symbol = symbols_starting_at(module_symbols(module), vaddr);
	const char *name = NULL;
	uint64_t stub;

	if (module_plt_stub(module, vaddr, &stub, &name))
		add_name(names, name, pool);
	/* An ifunc's symbol is at its resolver, which is not the function of that name. */
	else if (symbol && symbol->is_function && !symbol->is_ifunc &&
		 is_worth_listing(symbol->name))
		*PUSH(*names) = pool_intern(pool, alternatives_brief(module, symbol, pool));
}

/* A slot outside the GOT is a variable, which the program may point at another function. */
static const char *name_in_slot(struct module *module, uint64_t slot)
{
	const struct section *got = elf_section(module_binary(module), ".got");
	const struct import *import =
		got && slot - got->vaddr < got->size ? module_import_at(module, slot) : NULL;

	return import ? import->name : NULL;
}

/* Frees `names`. */
static struct some_names choose_names(string_list names)
{
	struct some_names chosen = { 0 };
	struct map seen = { 0 };

	for (int common = 0; common < 2; common++) {
		EACH (name, names) {
			if (has_any_prefix(*name, common_prefixes, COUNT_OF(common_prefixes)) !=
				    common ||
			    !map_add(&seen, (uintptr_t)*name, 0))
				continue;
			if (chosen.count < FACTS_MAX_NAMES)
				chosen.at[chosen.count++] = *name;
			else
				chosen.has_more = true;
		}
	}
	map_deinit(&seen);
	RELEASE(names);
	return chosen;
}

static struct some_names choose_calls(const struct module_tables *tables,
				      const struct references *found, struct pool *pool)
{
	struct module *module = tables->code->module;
	string_list names = { 0 };

	EACH (target, found->calls)
		add_target(&names, module, *target, pool);
	EACH (slot, found->slots)
		add_name(&names, name_in_slot(module, *slot), pool);
	return choose_names(names);
}

static struct some_names choose_ifuncs(const struct module_tables *tables, uint64_t start,
				       struct pool *pool)
{
	const size_t end = RANK(tables->ifunc_targets, start);
	string_list names = { 0 };

	for (size_t i = RANK(tables->ifunc_targets, start - 1); i < end; i++)
		add_name(&names, tables->ifunc_targets.at[i].name, pool);
	return choose_names(names);
}

/* Words say more than the operators of an assertion or the conversions of a format. */
static int worth_of(const char *string)
{
	int letters = 0, others = 0;

	for (; *string && letters < TELLING_LETTERS; string++) {
		if (isalpha(*string) || *string == '_')
			letters++;
		else
			others += *string != ' ';
	}
	return letters - 2 * others;
}

static const char *choose_string(struct code *code, address_list data)
{
	const char *best = NULL;

	EACH (vaddr, data) {
		const char *string = references_string_at(code, *vaddr);

		if (string && (!best || worth_of(string) > worth_of(best)))
			best = string;
	}
	return best;
}

static const struct module_tables *tables_of(struct fact_finder *finder, struct code *code)
{
	EACH (tables, finder->tables)
		if ((*tables)->code == code)
			return *tables;

	struct module_tables *tables = *PUSH(finder->tables) = allocate(1, sizeof(*tables));

	tables->code = code;
	ifuncs_list_targets(code, &tables->ifunc_targets);
	return tables;
}

struct code_facts facts_find(struct fact_finder *finder, struct code *code, uint64_t vaddr,
			     struct pool *pool)
{
	const struct elf_file *binary = module_binary(code->module);
	const uint64_t start = binary && binary->arch->list_references
				       ? code_function_start(code, vaddr, MODE_UNKNOWN)
				       : 0;
	struct references found = { 0 };

	if (!start)
		return (struct code_facts){ 0 };
	binary->arch->list_references(code, start, &found);

	const struct module_tables *tables = tables_of(finder, code);
	const struct code_facts facts = { .ifuncs = choose_ifuncs(tables, start, pool),
					  .calls = choose_calls(tables, &found, pool),
					  .string = choose_string(code, found.data) };

	references_deinit(&found);
	return facts;
}

void fact_finder_deinit(struct fact_finder *finder)
{
	EACH (tables, finder->tables) {
		RELEASE((*tables)->ifunc_targets);
		free(*tables);
	}
	RELEASE(finder->tables);
}
