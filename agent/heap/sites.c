#include "heap/sites.h"

#include "heap/code_addresses.h"
#include "heap/replays.h"
#include "heap/stack_scan.h"

#define KIND_BITS 2
/* Most sites allocate only a few times, as the program starts. They get no replay. */
#define FEW_OBJECTS 8

/* A stack word, as a node of the tree. */
union word_key {
	struct table_key raw;
	struct {
		uint32_t parent; /* The number of the next word outward, or 0. */
		uint32_t link; /* The bytes to the parent, above KIND_BITS of an enum word_kind. */
		uint32_t value;
	};
};

static struct table words = TABLE_OF(union word_key);
struct table sites = TABLE_OF(struct site);

uint32_t sites_count(void)
{
	return sites.count;
}

/* `parent` is the node of the word after `word`, which lies at `above`. */
static INLINE struct table_key key_of(const struct captured_word *word, uint32_t parent,
				      uintptr_t above)
{
	const uint32_t link = (uint32_t)(above - word->address) << KIND_BITS | word->kind;

	return (union word_key){ .parent = parent, .link = link, .value = word->value }.raw;
}

/* The node of the stack's innermost word, or 0 if the tree lacks any of its words. Neither the
 * stack nor the tree may be empty. */
static INLINE uint32_t find_words(const struct captured_stack *stack)
{
	const struct captured_word *at = stack->words + stack->count - 1;
	uint32_t word = 0;

	for (uintptr_t above = at->address;; above = at[1].address) {
		word = *table_slot(&words, sizeof(union word_key), key_of(at, word, above));
		if (!word || at-- == stack->words)
			return word;
	}
}

/* Follows the tree inward from `*word`, along the stack's words from index `end` down to `first`.
 * With `grow`, it adds the nodes that are missing. */
static COLD bool descend(const struct captured_stack *stack, size_t first, size_t end, bool grow,
			 uint32_t *word)
{
	for (const struct captured_word *at = stack->words + end; at-- > stack->words + first;) {
		const struct table_key key = key_of(at, *word, at[*word != 0].address);

		*word = grow ? table_intern(&words, key) : table_find(&words, key);
		if (!*word)
			return false;
	}
	return true;
}

/* The node of the stack's innermost word, or 0 if the tables are full.
 *
 * A scan also takes in stale words, so one frame could yield ever more stacks. Once it has yielded
 * its limit, the tree stops growing there, and a stack whose scanned words are new keeps only the
 * unwound ones. */
static COLD uint32_t add_words(const struct captured_stack *stack)
{
	uint32_t word = 0, known = words.count;

	if (stack->scan_start &&
	    descend(stack, stack->unwound, stack->count, !stack_scan_is_over_limit(stack), &word) &&
	    words.count != known)
		code_addresses_get(stack->scan_start)->scans++;
	descend(stack, 0, stack->unwound, true, &word);
	return word;
}

static __attribute__((noinline)) uint32_t capture(const struct call *call, uintptr_t top,
						  uint32_t group, bool is_mapping)
{
	struct captured_stack stack;
	uint32_t word = 0;

	if (!stack_capture_take(call, top, &stack))
		return 0;
	if (stack.count && words.count)
		word = find_words(&stack);
	if (stack.count && !word && !(word = add_words(&stack)))
		return 0;

	const uint32_t below_sp = word ? (uint32_t)(stack.sp - stack.words->address) : 0;
	const union site_key key = { .innermost = word,
				     .flags = stack.flags & 0xff,
				     .below_sp = below_sp & 0xffffff,
				     .group = group & 0x7fffffff,
				     .is_mapping = is_mapping };

	return table_intern(&sites, key.raw);
}

HOT uint32_t sites_intern(const struct call *call, uint32_t group, bool is_mapping)
{
	const uintptr_t top = stack_capture_top(call);
	uint32_t number = group || is_mapping ? 0 : replays_find(call, top);

	if (UNLIKELY(!number)) {
		number = capture(call, top, group, is_mapping);
		replays_end(number && sites_get(number)->objects >= FEW_OBJECTS ? number : 0);
	}
	return number;
}

void sites_expand(uint32_t number, uintptr_t top, struct captured_stack *stack)
{
	const union site_key *site = &sites_get(number)->key;
	uintptr_t address = 0;

	stack->count = 0;
	for (uint32_t word = site->innermost; word;) {
		const union word_key *key = table_item(&words, word);

		stack->words[stack->count++] =
			(struct captured_word){ address, key->link % (1 << KIND_BITS), key->value };
		address += key->link >> KIND_BITS;
		word = key->parent;
	}
	for (size_t i = 0; i < stack->count; i++)
		stack->words[i].address += top - address;
	stack->sp = top - address + site->below_sp;
	stack->flags = site->flags;
}

void sites_clear(void)
{
	replays_clear();
	table_clear(&sites);
	table_clear(&words);
}
