/* Remembers the outer end of a few threads' stacks. It seldom changes between two samples, and
 * comparing it costs a fraction of sifting it again. Signal-safe. */
#pragma once

#include "core/modules.h"
#include "shared/snapshot.h"

#define STACK_CACHE_WORDS 512

/* Both arrays are filled from their ends, as the stack is. */
struct stack_cache {
	atomic_int busy;
	uintptr_t top;
	uint32_t generation;
	struct module_set modules; /* Which ones the kept words may point into. */
	size_t raw_count, kept_count;
	uintptr_t raw[STACK_CACHE_WORDS];
	struct stack_word kept[STACK_CACHE_WORDS];
};

/* For the stack that ends at `top`, under that generation of the module table. Null if another
 * thread is using the slot. Each claim needs a release. */
struct stack_cache *stack_cache_claim(uintptr_t top, uint32_t generation);
void stack_cache_release(struct stack_cache *recall);

/* Forgets all below the last word that has changed, and returns the address after that word. */
uintptr_t stack_cache_compare(struct stack_cache *recall, uintptr_t sp);

/* What was kept of the part that is still remembered. */
struct stack_words stack_cache_kept(struct stack_cache *recall);

/* Learns the stack from `sp` up to the remembered part. `sifted` is what was kept of that. */
void stack_cache_learn(struct stack_cache *recall, uintptr_t sp, struct stack_words sifted);
