/* A set of items that are numbered from 1 in the order of their arrival. Under the lock.
 * A signal handler that interrupts a change can still read every item by its number. */
#pragma once

#include <stdint.h>

#include "heap/area.h"
#include "heap/speed.h"

#define TABLE_SPREAD 0x9e3779b1u /* The multiplier of its hash. */

/* Each item starts with its key. All of the key is compared, so no two items are ever confused.
 * A table's owner names the fields through a union with this struct. */
struct table_key {
	uint32_t words[3];
};

struct table {
	size_t item_size;
	uint32_t count, mask;
	struct area items, index;
};

/* The initializer of an empty table. Like any owner of areas, a table must be static. */
#define TABLE_OF(item_type)                                                                        \
	{                                                                                          \
		.item_size = sizeof(item_type)                                                     \
	}

/* Both return the item's number, or 0. A new item is zeros after its key, and may move the rest. */
uint32_t table_find(const struct table *table, struct table_key key);
uint32_t table_intern(struct table *table, struct table_key key);

void table_clear(struct table *table);

static inline void *table_item(const struct table *table, uint32_t number)
{
	return (char *)table->items.at + (number - 1) * table->item_size;
}

/* The slot of the index that holds the number of `key`, or else the empty one that would. The table
 * must have an index. It is inline for loops, in which `item_size` is then a constant. */
static INLINE uint32_t *table_slot(const struct table *table, size_t item_size,
				   struct table_key key)
{
	uint32_t hash =
		((key.words[0] * TABLE_SPREAD + key.words[1]) * TABLE_SPREAD + key.words[2]) *
		TABLE_SPREAD;

	for (hash ^= hash >> 15;; hash++) {
		uint32_t *slot = (uint32_t *)table->index.at + (hash & table->mask);

		if (UNLIKELY(!*slot))
			return slot;

		const struct table_key *held =
			(const void *)((char *)table->items.at + (*slot - 1) * item_size);

		if (!UNLIKELY(held->words[0] != key.words[0] || held->words[1] != key.words[1] ||
			      held->words[2] != key.words[2]))
			return slot;
	}
}
