/* A set of items that are numbered from 1 in the order of their arrival. Under the lock.
 * A signal handler that interrupts a change can still read every item by its number. */
#pragma once

#include <stdint.h>

#include "heap/area.h"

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
