#include "module/claimants.h"

#include <string.h>

#include "base/text.h"
#include "dwarf/sharers.h"
#include "elf/linker.h"
#include "module/demangle.h"

struct inquiry {
	struct module *module;
	struct pool *pool;
	alias_list aliases;
	claimant_list *claimants;
};

static sharer_list ask_dwarf(struct module *module, uint64_t vaddr, string_list symbols)
{
	uint64_t shift;
	struct debug_info *dwarf = module_debug_info(module, &shift);
	sharer_list sharers = { 0 };

	if (dwarf)
		sharers_at(dwarf, vaddr + shift, symbols, &sharers);
	return sharers;
}

static const struct source_frame *outermost(const struct sharer *sharer)
{
	return &sharer->frames[sharer->count - 1];
}

static bool same_file(const char *a, const char *b)
{
	return a && b && strcmp(path_name(a), path_name(b)) == 0;
}

static bool same_definition(const struct source_frame *a, const struct source_frame *b)
{
	return a->declared_at == b->declared_at && same_file(a->declared_in, b->declared_in);
}

/* The symbol that no claimant has yet and that `function` is called by, or null. */
static struct alias *free_alias_of(const struct inquiry *inquiry,
				   const struct source_frame *function)
{
	const struct defined_name name = defined_name_of(function, inquiry->pool);
	struct alias *found = NULL;

	EACH (alias, inquiry->aliases)
		if (!alias->is_taken && alias_names(alias, name) &&
		    (!found || same_file(alias->symbol->file, function->declared_in)))
			found = alias;
	return found;
}

static void give_alias(struct claimant *claimant, struct alias *alias)
{
	alias->is_taken = true;
	claimant->alias = *alias;
	claimant->symbol = alias->symbol;
	claimant->name = alias->symbol->name;
}

/* Units may call their copies of one constructor by different variants' names. */
static bool is_known(const struct inquiry *inquiry, const struct source_frame *function)
{
	const struct defined_name name = defined_name_of(function, inquiry->pool);

	EACH (alias, inquiry->aliases)
		if (alias->is_taken && alias->symbol->binding != STB_LOCAL &&
		    alias_names(alias, name))
			return true;
	return false;
}

/* An assembler describes each alias as a function, but with no line. */
static bool is_from_compiler(const struct source_frame *function)
{
	return function->name && (function->declared_at || function->qualified);
}

static void add_sharer(struct inquiry *inquiry, const struct sharer *sharer, size_t index)
{
	const struct source_frame *function = outermost(sharer);
	struct alias *alias = free_alias_of(inquiry, function);

	if (!is_from_compiler(function) ||
	    (!alias && (!sharer->has_code || is_known(inquiry, function))))
		return;

	struct claimant *claimant = PUSH(*inquiry->claimants);

	*claimant = (struct claimant){ .name = function->name,
				       .defined = *function,
				       .sharer = sharer->has_code ? index : NO_SHARER };
	if (alias)
		give_alias(claimant, alias);
}

/* In C, a symbol is a function of its own only if DWARF has a definition of that name. A mangled
 * name always is one, so that its definition need not be searched for. */
static void add_from_dwarf(struct inquiry *inquiry, uint64_t vaddr,
			   const struct source_frame *source)
{
	const struct alias *own = free_alias_of(inquiry, source);
	string_list others = { 0 };

	EACH (alias, inquiry->aliases)
		if (alias != own && !alias->is_mangled && !alias_is_respelling(alias, source->name))
			*PUSH(others) = alias->name;
	if (!others.count && !source->may_share) {
		add_sharer(inquiry, &(struct sharer){ true, 1, source }, 0);
		return;
	}

	sharer_list sharers = ask_dwarf(inquiry->module, vaddr, others);

	EACH (sharer, sharers)
		add_sharer(inquiry, sharer, (size_t)(sharer - sharers.at));
	RELEASE(sharers);
	RELEASE(others);
}

/* gcc gives no mangled name to a function with internal linkage, and its plain one may be spelled
 * unlike the symbol, as a lambda's is. */
static void match_the_rest(struct inquiry *inquiry)
{
	size_t left = 0;

	EACH (alias, inquiry->aliases)
		left += !alias->is_taken && alias->is_mangled;
	EACH (claimant, *inquiry->claimants) {
		if (claimant->symbol || !claimant->defined.qualified)
			continue;
		EACH (alias, inquiry->aliases)
			if (!claimant->symbol && !alias->is_taken && alias->is_mangled)
				give_alias(claimant, alias);
		claimant->is_guessed =
			claimant->symbol && (left > 1 || inquiry->claimants->count > 1);
	}
}

static void add_rivals(struct inquiry *inquiry, bool knows_definitions)
{
	const struct module_files *files = module_files(inquiry->module);
	const bool linker_folds = elf_linker(files->binary) || elf_linker(files->debug);
	const struct claimant *kept = inquiry->claimants->at;
	const struct alias first = kept->symbol ? kept->alias : *inquiry->aliases.at;

	EACH (alias, inquiry->aliases) {
		/* An alias is in its function's file. Another file may have no DWARF. */
		const bool is_foreign = linker_folds && alias->symbol->file && first.symbol->file &&
					strcmp(alias->symbol->file, first.symbol->file) != 0;

		if (alias->is_taken || (knows_definitions && !alias->is_mangled && !is_foreign) ||
		    !alias_may_rival(alias, &first, linker_folds))
			continue;

		struct claimant *claimant = PUSH(*inquiry->claimants);

		claimant->sharer = NO_SHARER;
		give_alias(claimant, alias);
	}
}

/* A function goes by the name that it is defined with, unless that is a library's private one. */
static void choose_public_names(struct inquiry *inquiry)
{
	const bool is_alone = inquiry->claimants->count == 1;
	struct alias *best = inquiry->aliases.at;

	EACH (claimant, *inquiry->claimants) {
		const char *defined = claimant->defined.name;
		const bool is_mangled = demangle_applies(claimant->name);

		if (is_alone && defined &&
		    (!claimant->symbol || (*defined == '_' && !is_mangled) || best->is_versioned ||
		     best->symbol->is_ifunc)) {
			give_alias(claimant, best);
			continue;
		}
		if (!defined || is_mangled)
			continue;
		EACH (alias, inquiry->aliases) {
			if (!alias->is_taken && alias_is_public_name(alias, defined)) {
				give_alias(claimant, alias);
				break;
			}
		}
	}
}

void claimants_find(struct module *module, const struct symbol *symbol, uint64_t vaddr,
		    const struct source_frame *source, struct pool *pool, claimant_list *claimants)
{
	struct inquiry inquiry = { .module = module, .pool = pool, .claimants = claimants };

	if (symbol->alias_count || source->may_share)
		aliases_list(module_symbols(module), symbol, pool, &inquiry.aliases);
	if (inquiry.aliases.count <= 1 && !source->may_share) {
		/* Nearly all code has one, and a growing list would start with room for several. */
		*claimants = (claimant_list){ allocate(1, sizeof(*claimants->at)), 0, 1 };
		*PUSH(*claimants) = (struct claimant){ .name = symbol->name,
						       .symbol = symbol,
						       .defined = *source };
		if (inquiry.aliases.count)
			give_alias(claimants->at, inquiry.aliases.at);
		RELEASE(inquiry.aliases);
		return;
	}
	if (is_from_compiler(source))
		add_from_dwarf(&inquiry, vaddr, source);

	const bool knows_definitions = claimants->count;

	if (!knows_definitions) {
		struct alias *described = free_alias_of(&inquiry, source);
		struct alias *best = inquiry.aliases.at;
		struct claimant *first = PUSH(*claimants);

		described = described && alias_may_rival(described, best, true) ? described : NULL;
		first->sharer = described ? 0 : NO_SHARER;
		give_alias(first, described ? described : best);
	}
	match_the_rest(&inquiry);
	add_rivals(&inquiry, knows_definitions);
	choose_public_names(&inquiry);
	RELEASE(inquiry.aliases);
}

static bool is_called(const struct claimant *claimant, const struct source_frame *callee,
		      struct defined_name name)
{
	const struct source_frame *defined = &claimant->defined;

	if (claimant->symbol && alias_names(&claimant->alias, name))
		return true;
	return defined->name && strcmp(defined->name, callee->name) == 0 &&
	       (!defined->qualified ||
		(callee->qualified && strcmp(defined->qualified, callee->qualified) == 0));
}

const struct claimant *claimants_called(const claimant_list *claimants,
					const struct source_frame *callee, struct pool *pool)
{
	const struct claimant *by_name = NULL, *by_definition = NULL;
	const struct defined_name name = defined_name_of(callee, pool);
	size_t names = 0, definitions = 0;

	EACH (claimant, *claimants) {
		if (!callee->name || claimant->is_guessed || !is_called(claimant, callee, name))
			continue;
		by_name = claimant;
		names++;
		/* Overloads that DWARF gives no mangled names were matched to symbols blindly. */
		if (!demangle_applies(claimant->name) &&
		    same_definition(&claimant->defined, callee)) {
			by_definition = claimant;
			definitions++;
		}
	}
	return names == 1 ? by_name : definitions == 1 ? by_definition : NULL;
}

static const struct sharer *sharer_for(const struct claimant *chosen, sharer_list sharers,
				       struct pool *pool)
{
	if (chosen->sharer != NO_SHARER)
		return chosen->sharer < sharers.count ? &sharers.at[chosen->sharer] : NULL;
	EACH (sharer, sharers)
		if (!sharer->has_code && outermost(sharer)->name &&
		    is_called(chosen, outermost(sharer),
			      defined_name_of(outermost(sharer), pool)) &&
		    (!chosen->defined.name || same_definition(&chosen->defined, outermost(sharer))))
			return sharer;
	return NULL;
}

size_t claimants_frames(const claimant_list *claimants, const struct claimant *chosen,
			struct module *module, uint64_t vaddr, struct pool *pool,
			struct source_frame frames[MODULE_MAX_INLINED], size_t count)
{
	const struct source_frame kept = frames[count - 1];

	if (claimants->count == 1 || (chosen && chosen->sharer == 0))
		return count;
	*frames = claimants->at->sharer == 0 && !chosen ? kept : (struct source_frame){ 0 };
	if (!chosen || !kept.name)
		return 1;

	const char *name =
		chosen->defined.name ? chosen->defined.name : demangle_bare(chosen->name, pool);
	sharer_list sharers =
		ask_dwarf(module, vaddr, (string_list){ &name, chosen->sharer == NO_SHARER, 1 });
	const struct sharer *sharer = sharer_for(chosen, sharers, pool);

	count = sharer ? sharer->count : 1;
	if (sharer)
		memcpy(frames, sharer->frames, count * sizeof(*frames));
	/* The instances of one template have the same lines. */
	if (sharer && !sharer->has_code && same_definition(frames, &kept)) {
		frames->file = kept.file;
		frames->line = kept.line;
	}
	RELEASE(sharers);
	return count;
}
