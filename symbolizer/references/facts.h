/* What a function's machine code says of it: the named functions that it calls, a string that
 * it uses, and the ifuncs that it stands behind. */
#pragma once

#include "unwind/code.h"

#define FACTS_MAX_NAMES 3

/* They are demangled, and the most telling comes first. */
struct some_names {
	const char *at[FACTS_MAX_NAMES];
	size_t count;
	bool has_more;
};

struct code_facts {
	struct some_names ifuncs; /* Those whose resolvers can select it. */
	struct some_names calls;
	const char *string; /* The most telling one, as references_string_at() gives it, or null. */
};

/* Keeps what all the functions of a module share. A zeroed one is empty. */
struct fact_finder {
	VECTOR(struct module_tables *) tables;
};

/* The facts of the function that holds `vaddr`. There are none if its code cannot be read. The
 * names are from `pool`. */
struct code_facts facts_find(struct fact_finder *finder, struct code *code, uint64_t vaddr,
			     struct pool *pool);

void fact_finder_deinit(struct fact_finder *finder);
