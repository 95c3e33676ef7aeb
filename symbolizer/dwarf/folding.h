/* Finds the functions that share one copy of their code. For this directory alone.
 *
 * gold gives each of them the copy's addresses. lld and gcc give those to one of them, and leave
 * the others defined with no code, so that only the symbol table ties them to the copy. */
#pragma once

#include "dwarf/units.h"

/* Answers with the frames of each function, as sharers_at() describes. */
void folding_list_sharers(struct units *units, uint64_t vaddr, string_list symbols,
			  struct answer_sink sink);

/* Answers as calls_list() does, for one of the functions that cover `vaddr`. `twin` is empty,
 * or names a function that lld has folded into that one. */
void folding_list_calls(struct units *units, uint64_t vaddr, uint64_t sharer, const char *twin,
			struct answer_sink sink);
