/* The functions of the source that one piece of code may be. There are several if a compiler or a
 * linker has folded them. The aliases of one function are one claimant, with its best known name.
 */
#pragma once

#include "module/aliases.h"
#include "module/module.h"

#define NO_SHARER SIZE_MAX

struct claimant {
	const char *name;            /* Mangled, if the language mangles. */
	const struct symbol *symbol; /* Null if DWARF alone knows it. */
	struct source_frame defined; /* Zeroed if DWARF does not know it, or was not asked. */
	size_t sharer; /* Its index among the functions to which DWARF gives the code. */
	/* The rest is private. */
	struct alias alias; /* Only if it is one of several. */
	bool is_guessed;    /* Its symbol and its definition may not belong together. */
};

/* The first is the one that module_source_frames() describes, if that is known. */
typedef VECTOR(struct claimant) claimant_list;

/* Fills the empty list with the claimants of the code at `vaddr`: at least one. `symbol` covers it,
 * and `source` is its outermost frame, which may be zeroed. Names that are made go into `pool`. */
void claimants_find(struct module *module, const struct symbol *symbol, uint64_t vaddr,
		    const struct source_frame *source, struct pool *pool, claimant_list *claimants);

/* The one claimant that a call to `callee` means, or null. */
const struct claimant *claimants_called(const claimant_list *claimants,
					const struct source_frame *callee, struct pool *pool);

/* Replaces the `count` frames at `vaddr`, which are the first claimant's, with those that hold for
 * `chosen`, or for all if that is null. Returns how many there are now, which is at least 1. */
size_t claimants_frames(const claimant_list *claimants, const struct claimant *chosen,
			struct module *module, uint64_t vaddr, struct pool *pool,
			struct source_frame frames[MODULE_MAX_INLINED], size_t count);
