#include "core/stack_cache.h"

#define SLOTS 8

static struct stack_cache slots[SLOTS];

struct stack_cache *stack_cache_claim(uintptr_t top, uint32_t generation)
{
	struct stack_cache *recall =
		&slots[((uint32_t)(top / SYS_PAGE) * 0x9e3779b1u >> 16) % SLOTS];

	if (atomic_exchange(&recall->busy, 1))
		return NULL;
	if (recall->top != top || recall->generation != generation) {
		recall->top = top;
		recall->generation = generation;
		recall->raw_count = recall->kept_count = 0;
		recall->modules.count = 0;
	}
	return recall;
}

void stack_cache_release(struct stack_cache *recall)
{
	recall->busy = 0;
}

uintptr_t stack_cache_compare(struct stack_cache *recall, uintptr_t sp)
{
	const uintptr_t *top = (const uintptr_t *)recall->top, *live = top;
	const uintptr_t *old = recall->raw + STACK_CACHE_WORDS;
	size_t present = (recall->top - sp) / sizeof(*top);
	size_t most = present < recall->raw_count ? present : recall->raw_count;

	for (const uintptr_t *stop = top - most / 4 * 4; live > stop; live -= 4, old -= 4)
		if ((live[-1] ^ old[-1]) | (live[-2] ^ old[-2]) | (live[-3] ^ old[-3]) |
		    (live[-4] ^ old[-4]))
			break;
	recall->raw_count = (size_t)(top - live);
	while (recall->kept_count && stack_cache_kept(recall).at->address < (uintptr_t)live)
		recall->kept_count--;
	return (uintptr_t)live;
}

struct stack_words stack_cache_kept(struct stack_cache *recall)
{
	return (struct stack_words){ recall->kept + STACK_CACHE_WORDS - recall->kept_count,
				     recall->kept_count };
}

void stack_cache_learn(struct stack_cache *recall, uintptr_t sp, struct stack_words sifted)
{
	size_t present = (recall->top - sp) / sizeof(sp);
	size_t count = present < STACK_CACHE_WORDS ? present : STACK_CACHE_WORDS;
	const uintptr_t *low = (const uintptr_t *)recall->top - count;

	__builtin_memcpy(recall->raw + STACK_CACHE_WORDS - count, low,
			 (count - recall->raw_count) * sizeof(*low));
	recall->raw_count = count;
	while (sifted.count && sifted.at[--sifted.count].address >= (uintptr_t)low)
		recall->kept[STACK_CACHE_WORDS - ++recall->kept_count] = sifted.at[sifted.count];
}
