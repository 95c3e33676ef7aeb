/* Remembers the outer end of a few threads' stacks. It seldom changes between two samples, and
 * comparing it costs a fraction of scanning it again. Signal-safe. */
#pragma once

#include "core/modules.h"
#include "shared/snapshot.h"

#define STACK_CACHE_WORDS 512

/* Each claim adds this to a cache's `use`. The bits below it tell the caches apart. */
#define STACK_CACHE_STEP 16

/* `raw` is a copy of the stack's outer words, and `kept` holds those that the scan kept. Both
 * arrays are filled from their ends, as the stack is. */
struct stack_cache {
	atomic_int busy;
	uint32_t use; /* Each claim has a number of its own, which is never 0. */
	uintptr_t top;
	uint32_t generation;
	size_t raw_size; /* In bytes. */
	struct stack_word *first_kept;
	struct module_set modules; /* The modules that the kept words may point into. */
	uintptr_t raw[STACK_CACHE_WORDS];
	struct stack_word kept[STACK_CACHE_WORDS];
};

/* Claims the cache of the stack that ends at `top`. It is empty unless it was filled for that
 * stack, under that generation of the module table. Null if another thread is using it. Each claim
 * needs a release. */
struct stack_cache *stack_cache_claim(uintptr_t top, uint32_t generation);

static inline void stack_cache_release(struct stack_cache *cache)
{
	atomic_store_explicit(&cache->busy, 0, memory_order_release);
}

/* Compares the cache with the live stack, from the top down to the first change, and forgets the
 * rest. Returns the address at which the unchanged part begins. */
uintptr_t stack_cache_compare(struct stack_cache *cache, uintptr_t sp);

/* The kept words of the unchanged part. */
static inline struct stack_words stack_cache_kept(struct stack_cache *cache)
{
	return (struct stack_words){ cache->first_kept, (size_t)(cache->kept + STACK_CACHE_WORDS -
								 cache->first_kept) };
}

/* Adds the stack from `sp` up to the unchanged part. `scanned` holds the kept words of that
 * range. */
void stack_cache_learn(struct stack_cache *cache, uintptr_t sp, struct stack_words scanned);
