#include "heap/sites.h"

#include "heap/code_addresses.h"

/* A stack word, as a node of the tree. */
union word_key {
	struct table_key raw;
	struct {
		uint32_t parent;        /* The number of the next word outward, or 0. */
		uint32_t kind : 2;      /* enum word_kind */
		uint32_t distance : 30; /* To the parent, in bytes. */
		uint32_t value;
	};
};

static struct table words = TABLE_OF(union word_key);
static struct table sites = TABLE_OF(struct site);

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
static bool descend(const struct captured_stack *stack, size_t first, size_t end, bool grow,
		    uint32_t *word)
{
	for (const struct captured_word *at = stack->words + end; at-- > stack->words + first;) {
		uint32_t distance = *word ? (uint32_t)(at[1].address - at->address) : 0;
		union word_key key = { .parent = *word,
				       .kind = at->kind & 3,
				       .distance = distance & 0x3fffffff,
				       .value = at->value };

		*word = grow ? table_intern(&words, key.raw) : table_find(&words, key.raw);
		if (!*word)
			return false;
	}
	return true;
}

uint32_t sites_intern(const struct call *call, uint32_t group, bool is_mapping)
{
	struct captured_stack stack;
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
	union site_key key = { .innermost = word,
			       .flags = stack.flags & 0xff,
			       .below_sp = below_sp & 0xffffff,
			       .group = group & 0x7fffffff,
			       .is_mapping = is_mapping };

	return table_intern(&sites, key.raw);
}

void sites_expand(uint32_t number, uintptr_t top, struct captured_stack *stack)
{
	const union site_key *site = &sites_get(number)->key;
	uintptr_t address = 0;

	stack->count = 0;
	for (uint32_t word = site->innermost; word;) {
		const union word_key *key = table_item(&words, word);

		stack->words[stack->count++] =
			(struct captured_word){ address, key->kind, key->value };
		address += key->distance;
		word = key->parent;
	}
	for (size_t i = 0; i < stack->count; i++)
		stack->words[i].address += top - address;
	stack->sp = top - address + site->below_sp;
	stack->flags = site->flags;
}

void sites_clear(void)
{
	table_clear(&sites);
	table_clear(&words);
}
