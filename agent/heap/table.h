/* A set of items that are numbered from 1 in the order of their arrival. Under the lock.
 * A signal handler that interrupts a change can still read every item by its number. */
#pragma once

#include <stdint.h>

#include "heap/area.h"

/* Each item starts with one. All of it is compared, so that no two items are ever confused. */
struct key {
	uint32_t a, b, c;
};

/* Set `item_size` and zero the rest. */
struct table {
	size_t item_size;
	uint32_t count, mask;
	struct area items, index;
};

/* Both return the item's number, or 0. A new item is zeros after its key, and may move the rest. */
uint32_t table_find(const struct table *table, struct key key);
uint32_t table_intern(struct table *table, struct key key);

void table_clear(struct table *table);

static inline void *table_item(const struct table *table, uint32_t number)
{
	return (char *)table->items.at + (number - 1) * table->item_size;
}
