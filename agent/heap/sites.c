#include "heap/sites.h"

#include "heap/code_addresses.h"

#define KIND_BITS 2
#define FLAG_BITS 8

/* A word's key is the next word outward, the distance to that with the kind, and the contents.
 * A site's is its innermost word, the distance from there to sp with the flags, and its group. */
static struct table words = { .item_size = sizeof(struct key) };
static struct table sites = { .item_size = sizeof(struct site) };

uint32_t sites_count(void)
{
	return sites.count;
}

struct site *sites_get(uint32_t number)
{
	return table_item(&sites, number);
}

/* Follows the tree inward from `*word`, along the stack's words from index `end` down to `first`.
 * With `grow`, it adds the nodes that are missing. */
static bool descend(const struct picked *stack, size_t first, size_t end, bool grow, uint32_t *word)
{
	for (const struct picked_word *at = stack->words + end; at-- > stack->words + first;) {
		uint32_t distance = *word ? (uint32_t)(at[1].address - at->address) : 0;
		struct key key = { *word, distance << KIND_BITS | at->kind, at->what };

		*word = grow ? table_intern(&words, key) : table_find(&words, key);
		if (!*word)
			return false;
	}
	return true;
}

uint32_t sites_intern(const struct call *call, uint32_t group)
{
	struct picked stack;
	uint32_t word = 0, known = words.count;

	if (!stack_capture_take(call, &stack))
		return 0;
	/* A scan also takes in stale words, so one frame could yield ever more stacks. Once it has
	 * yielded its limit, the tree stops growing there, and a new stack keeps only the unwound
	 * words and the scanned ones that the tree already has. */
	if (descend(&stack, stack.unwound, stack.count, !stack_capture_is_over_scan_limit(&stack),
		    &word) &&
	    words.count != known)
		code_addresses_get(stack.scan_start)->scans++;
	if (!descend(&stack, 0, stack.unwound, true, &word))
		return 0;

	uint32_t below_sp = word ? (uint32_t)(stack.sp - stack.words->address) : 0;

	return table_intern(&sites,
			    (struct key){ word, below_sp << FLAG_BITS | stack.flags, group });
}

void sites_expand(uint32_t number, uintptr_t top, struct picked *stack)
{
	const struct key *site = &sites_get(number)->key;
	uintptr_t address = 0;

	stack->count = 0;
	for (uint32_t word = site->a; word;) {
		const struct key *key = table_item(&words, word);

		stack->words[stack->count++] =
			(struct picked_word){ address, key->b % (1 << KIND_BITS), key->c };
		address += key->b >> KIND_BITS;
		word = key->a;
	}
	for (size_t i = 0; i < stack->count; i++)
		stack->words[i].address += top - address;
	stack->sp = top - address + (site->b >> FLAG_BITS);
	stack->flags = site->b % (1 << FLAG_BITS);
}

void sites_clear(void)
{
	table_clear(&sites);
	table_clear(&words);
}
