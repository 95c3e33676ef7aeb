/* Which function holds an address of a module. Reports and crossprof-addr2line both ask here, so
 * that they agree. */
#pragma once

#include "module/claimants.h"
#include "resolve/labels.h"

/* One piece of code that has a symbol. */
struct holder {
	const struct symbol *symbol;
	claimant_list claimants;
};

struct holders {
	struct code *code;
	struct pool *pool;
	/* The rest is private. */
	struct labels labels;
	struct map by_start;
	VECTOR(struct holder *) list;
};

/* Both must outlive the result, which holders_deinit() frees. Names go into `pool`. */
static inline struct holders holders_of(struct code *code, struct pool *pool)
{
	return (struct holders){ .code = code, .pool = pool };
}

/* Null if no symbol names the code at `vaddr`. `source` is the outermost frame there, which may be
 * zeroed. The result lasts until the deinit. */
const struct holder *holders_find(struct holders *holders, uint64_t vaddr,
				  const struct source_frame *source);

void holders_deinit(struct holders *holders);
