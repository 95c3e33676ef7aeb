/* What the names of the symbols at one address say: which of them are one function's. */
#pragma once

#include "base/pool.h"
#include "dwarf/source_frame.h"
#include "elf/symbols.h"

#define ALIASES_MAX 4096 /* At one address. Any more are not considered. */

struct alias {
	const struct symbol *symbol;
	const char *name;     /* With no version, and no suffix of the compiler's. */
	const char *identity; /* Equal for the variants of one constructor or destructor. */
	const char *brief;    /* As a function with internal linkage is matched. */
	bool is_mangled;
	bool is_versioned; /* .symver made it, as the public name of another symbol. */
	bool is_taken;     /* For the caller's use. */
};

typedef VECTOR(struct alias) alias_list;

/* Adds one symbol for each distinct name of `symbol`, leaving out the aliases that cannot be
 * functions of their own. The most familiar names come first. Strings go into `pool`. */
void aliases_list(const struct symbols *symbols, const struct symbol *symbol, struct pool *pool,
		  alias_list *aliases);

/* The name of one of DWARF's functions, ready to be compared. Either member may be null. */
struct defined_name {
	const char *identity, *brief;
};

struct defined_name defined_name_of(const struct source_frame *function, struct pool *pool);

/* Whether the function is called as the symbol is. */
bool alias_names(const struct alias *alias, struct defined_name function);

/* Whether the names alone leave it open that `alias` and `other` are two functions.
 * `linker_folds` says that the file's linker can fold them. */
bool alias_may_rival(const struct alias *alias, const struct alias *other, bool linker_folds);

/* Whether `alias` is only a library's other spelling of `defined`, as __free is of free. */
bool alias_is_respelling(const struct alias *alias, const char *defined);

/* Whether people know the function by `alias`, rather than by the name that it is defined with. */
bool alias_is_public_name(const struct alias *alias, const char *defined);
