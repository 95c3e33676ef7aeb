#include "core/stack_cache.h"

#include "shared/same_tail.h"

#define SLOTS 8

static struct stack_cache slots[SLOTS];

struct stack_cache *stack_cache_claim(uintptr_t top, uint32_t generation)
{
	struct stack_cache *cache =
		&slots[((uint32_t)(top / SYS_PAGE) * 0x9e3779b1u >> 16) % SLOTS];

	if (atomic_exchange(&cache->busy, 1))
		return NULL;
	if (cache->top != top || cache->generation != generation) {
		cache->top = top;
		cache->generation = generation;
		cache->raw_count = cache->kept_count = 0;
		cache->modules.count = 0;
	}
	return cache;
}

void stack_cache_release(struct stack_cache *cache)
{
	cache->busy = 0;
}

uintptr_t stack_cache_compare(struct stack_cache *cache, uintptr_t sp)
{
	const size_t present = cache->top - sp, held = cache->raw_count * sizeof(sp);
	const size_t same = same_tail((const void *)cache->top, cache->raw + STACK_CACHE_WORDS,
				      present < held ? present : held);

	cache->raw_count = same / sizeof(sp);
	while (cache->kept_count && stack_cache_kept(cache).at->address < cache->top - same)
		cache->kept_count--;
	return cache->top - same;
}

struct stack_words stack_cache_kept(struct stack_cache *cache)
{
	return (struct stack_words){ cache->kept + STACK_CACHE_WORDS - cache->kept_count,
				     cache->kept_count };
}

void stack_cache_learn(struct stack_cache *cache, uintptr_t sp, struct stack_words scanned)
{
	size_t present = (cache->top - sp) / sizeof(sp);
	size_t count = present < STACK_CACHE_WORDS ? present : STACK_CACHE_WORDS;
	const uintptr_t *low = (const uintptr_t *)cache->top - count;

	__builtin_memcpy(cache->raw + STACK_CACHE_WORDS - count, low,
			 (count - cache->raw_count) * sizeof(*low));
	cache->raw_count = count;
	while (scanned.count && scanned.at[--scanned.count].address >= (uintptr_t)low)
		cache->kept[STACK_CACHE_WORDS - ++cache->kept_count] = scanned.at[scanned.count];
}
