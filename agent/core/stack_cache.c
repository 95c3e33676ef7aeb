#include "core/stack_cache.h"

#include "shared/same_tail.h"

#define SLOTS 8

_Static_assert(2 * SLOTS <= STACK_CACHE_STEP, "each slot has odd numbers of its own");

static struct stack_cache slots[SLOTS];

struct stack_cache *stack_cache_claim(uintptr_t top, uint32_t generation)
{
	const uint32_t slot = ((uint32_t)(top / SYS_PAGE) * 0x9e3779b1u >> 16) % SLOTS;
	struct stack_cache *cache = &slots[slot];

	if (atomic_exchange_explicit(&cache->busy, 1, memory_order_acquire))
		return NULL;
	cache->use += STACK_CACHE_STEP;
	if (cache->top != top || cache->generation != generation) {
		cache->use |= 2 * slot + 1;
		cache->top = top;
		cache->generation = generation;
		cache->raw_size = 0;
		cache->first_kept = cache->kept + STACK_CACHE_WORDS;
		cache->modules.count = 0;
	}
	return cache;
}

uintptr_t stack_cache_compare(struct stack_cache *cache, uintptr_t sp)
{
	const size_t present = cache->top - sp, held = cache->raw_size;

	cache->raw_size = same_tail((const void *)cache->top, cache->raw + STACK_CACHE_WORDS,
				    present < held ? present : held);

	const uintptr_t unchanged = cache->top - cache->raw_size;
	struct stack_word *word = cache->first_kept;

	while (word < cache->kept + STACK_CACHE_WORDS && word->address < unchanged)
		word++;
	cache->first_kept = word;
	return unchanged;
}

void stack_cache_learn(struct stack_cache *cache, uintptr_t sp, struct stack_words scanned)
{
	const size_t size =
		cache->top - sp < sizeof(cache->raw) ? cache->top - sp : sizeof(cache->raw);
	const uintptr_t low = cache->top - size;
	const struct stack_word *end = scanned.at + scanned.count, *start = end;

	if (size == cache->raw_size)
		return;
	__builtin_memcpy((char *)cache->raw + sizeof(cache->raw) - size, (const void *)low,
			 size - cache->raw_size);
	cache->raw_size = size;
	if (low == sp)
		start = scanned.at;
	while (start > scanned.at && start[-1].address >= low)
		start--;
	cache->first_kept -= end - start;
	__builtin_memcpy(cache->first_kept, start, (size_t)(end - start) * sizeof(*start));
}
