#include "heap/table.h"

#include <stdatomic.h>

#define FIRST_SLOTS 1024

/* The slot that holds `key`, or else the empty one that would. */
static inline uint32_t *slot_of(const struct table *table, struct table_key key)
{
	const uint32_t spread = 0x9e3779b1u;
	uint32_t hash = (((key.words[0] * spread) ^ key.words[1]) * spread + key.words[2]) * spread;
	uint32_t *slots = table->index.at;

	for (hash ^= hash >> 15;; hash++) {
		uint32_t *slot = &slots[hash & table->mask];

		if (!*slot)
			return slot;

		const struct table_key *held = table_item(table, *slot);

		if (held->words[0] == key.words[0] && held->words[1] == key.words[1] &&
		    held->words[2] == key.words[2])
			return slot;
	}
}

uint32_t table_find(const struct table *table, struct table_key key)
{
	return table->count ? *slot_of(table, key) : 0;
}

static bool grow_index(struct table *table)
{
	size_t slots = table->mask ? 2 * ((size_t)table->mask + 1) : FIRST_SLOTS;

	if (!area_reserve(&table->index, slots * sizeof(uint32_t)))
		return false;
	__builtin_memset(table->index.at, 0, slots * sizeof(uint32_t));
	table->mask = (uint32_t)slots - 1;
	for (uint32_t number = 1; number <= table->count; number++)
		*slot_of(table, *(struct table_key *)table_item(table, number)) = number;
	return true;
}

uint32_t table_intern(struct table *table, struct table_key key)
{
	uint32_t number = table_find(table, key);

	if (number)
		return number;
	number = table->count + 1;
	if ((number > table->mask / 2 && !grow_index(table)) ||
	    !area_reserve(&table->items, number * table->item_size))
		return 0;
	*(struct table_key *)table_item(table, number) = key;
	*slot_of(table, key) = number;
	atomic_signal_fence(memory_order_release);
	return table->count = number;
}

void table_clear(struct table *table)
{
	table->count = table->mask = 0;
	area_release(&table->items);
	area_release(&table->index);
}
