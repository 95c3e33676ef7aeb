#include "module/aliases.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "module/demangle.h"

static const char *identity_of(const char *name, struct pool *pool)
{
	const struct readable_name readable =
		demangle_parts(name, NAME_SIGNATURE | NAME_TEMPLATES, pool);

	return !readable.mangled   ? readable.brief
	       : readable.instance ? readable.instance
				   : readable.signature;
}

/* It has no brief name yet, as most mangled aliases are dropped as variants of another. */
static struct alias alias_of(const struct symbol *symbol, struct pool *pool)
{
	return (struct alias){ .symbol = symbol,
			       .name = demangle_bare(symbol->name, pool),
			       .identity = identity_of(symbol->name, pool),
			       .is_versioned = strchr(symbol->name, '@') };
}

/* Where the rules of mangling have changed, gcc adds an alias by the old ones. It differs in a few
 * letters, and mostly cannot be demangled. */
static bool is_mangled_otherwise(const struct alias *a, const struct alias *b)
{
	return starts_with(a->name, "_Z") && starts_with(b->name, "_Z") &&
	       (a->identity == a->name) != (b->identity == b->name) &&
	       strlen(a->name) == strlen(b->name);
}

/* Static functions of one name are told apart by their files. */
static struct alias *find_listed(const alias_list *aliases, const struct alias *alias)
{
	const char *file = alias->symbol->file;

	EACH (listed, *aliases)
		if ((listed->identity == alias->identity || is_mangled_otherwise(listed, alias)) &&
		    (!file || !listed->symbol->file || strcmp(file, listed->symbol->file) == 0))
			return listed;
	return NULL;
}

void aliases_list(const struct symbols *symbols, const struct symbol *symbol, struct pool *pool,
		  alias_list *aliases)
{
	*PUSH(*aliases) = alias_of(symbol, pool);
	for (uint32_t i = 0; i < symbol->alias_count && aliases->count < ALIASES_MAX; i++) {
		const struct symbol *other = &symbols->aliases.at[symbol->first_alias + i];

		/* Folded functions have the same code, and so the same size. */
		if (!other->is_function || !other->size || other->size != symbol->size)
			continue;

		const struct alias alias = alias_of(other, pool);
		struct alias *listed = find_listed(aliases, &alias);

		if (!listed)
			*PUSH(*aliases) = alias;
		else if (listed->identity == listed->name && alias.identity != alias.name)
			*listed = alias;
		else
			listed->is_versioned |= alias.is_versioned;
	}
	EACH (alias, *aliases) {
		alias->brief = demangle_parts(alias->symbol->name, NAME_BRIEF, pool).brief;
		alias->is_mangled = alias->brief != alias->name;
	}
}

struct defined_name defined_name_of(const struct source_frame *function, struct pool *pool)
{
	return (struct defined_name){
		function->name ? identity_of(function->name, pool) : NULL,
		function->qualified ? demangle_qualified(function->qualified, false, pool).brief
				    : NULL
	};
}

bool alias_names(const struct alias *alias, struct defined_name function)
{
	return function.brief && alias->is_mangled ? function.brief == alias->brief
						   : function.identity == alias->identity;
}

static bool is_new_or_delete(const char *name)
{
	return starts_with(name, "_Znw") || starts_with(name, "_Zna") ||
	       starts_with(name, "_Zdl") || starts_with(name, "_Zda");
}

/* Libraries make their aliases weak, or begin them with an underscore, or keep them for old
 * programs. An allocator's operators are aliases of each other. */
static bool looks_like_alias(const struct alias *alias)
{
	const struct symbol *symbol = alias->symbol;

	if (symbol->is_ifunc || symbol->is_obsolete || alias->is_versioned)
		return true;
	if (alias->is_mangled)
		return is_new_or_delete(alias->name);
	return symbol->binding == STB_WEAK ||
	       (*alias->name == '_' &&
		(symbol->binding != STB_LOCAL || !islower((unsigned char)alias->name[1])));
}

bool alias_may_rival(const struct alias *alias, const struct alias *other, bool linker_folds)
{
	if (looks_like_alias(alias) || looks_like_alias(other))
		return false;
	if (linker_folds || (alias->is_mangled && other->is_mangled))
		return true;
	/* A compiler must give a C function that other files can see an address of its own. So it
	 * can only have folded a static one. */
	if (alias->symbol->binding == STB_LOCAL && other->symbol->binding == STB_LOCAL)
		return true;
	return (alias->symbol->binding == STB_LOCAL || other->symbol->binding == STB_LOCAL) &&
	       *alias->name != '_' && *other->name != '_' && !strstr(alias->name, other->name) &&
	       !strstr(other->name, alias->name);
}

bool alias_is_respelling(const struct alias *alias, const char *defined)
{
	const bool is_longer = strlen(alias->name) > strlen(defined);
	const char *longer = is_longer ? alias->name : defined;
	const char *shorter = is_longer ? defined : alias->name;

	return alias->is_versioned ||
	       (starts_with(longer, "__") && ends_with(longer, shorter + strspn(shorter, "_")));
}

bool alias_is_public_name(const struct alias *alias, const char *defined)
{
	const size_t length = strlen(alias->name), whole = strlen(defined);

	/* As malloc is for __libc_malloc and for tc_malloc. */
	return alias->symbol->binding != STB_LOCAL && whole > length &&
	       ends_with(defined, alias->name) && defined[whole - length - 1] == '_';
}
