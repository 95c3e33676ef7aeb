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

/* Goes inward from `*word` over the picked words from `end` down to `first`. */
static bool descend(const struct picked *picked, size_t first, size_t end, bool grow,
		    uint32_t *word)
{
	for (const struct picked_word *at = picked->words + end; at-- > picked->words + first;) {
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
	struct picked picked;
	uint32_t word = 0, known = words.count;

	if (!pick(call, &picked))
		return 0;
	/* Scans take in stale words. Past a bound, the stacks of new ones end where the scan began.
	 */
	if (descend(&picked, picked.hopped, picked.count, !stack_capture_is_spent(&picked),
		    &word) &&
	    words.count != known)
		code_addresses_get(picked.stuck)->scans++;
	if (!descend(&picked, 0, picked.hopped, true, &word))
		return 0;

	uint32_t below_sp = word ? (uint32_t)(picked.sp - picked.words->address) : 0;

	return table_intern(&sites,
			    (struct key){ word, below_sp << FLAG_BITS | picked.flags, group });
}

void sites_expand(uint32_t number, uintptr_t top, struct picked *picked)
{
	const struct key *site = &sites_get(number)->key;
	uintptr_t address = 0;

	picked->count = 0;
	for (uint32_t word = site->a; word;) {
		const struct key *key = table_item(&words, word);

		picked->words[picked->count++] =
			(struct picked_word){ address, key->b % (1 << KIND_BITS), key->c };
		address += key->b >> KIND_BITS;
		word = key->a;
	}
	for (size_t i = 0; i < picked->count; i++)
		picked->words[i].address += top - address;
	picked->sp = top - address + (site->b >> FLAG_BITS);
	picked->flags = site->b % (1 << FLAG_BITS);
}

void sites_clear(void)
{
	table_clear(&sites);
	table_clear(&words);
}
