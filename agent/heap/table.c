#include "heap/table.h"

#include <stdatomic.h>

#define FIRST_SLOTS 1024

static uint32_t *slot_of(const struct table *table, const struct table_key *key)
{
	return table_slot(table, table->item_size, *key);
}

uint32_t table_find(const struct table *table, struct table_key key)
{
	return table->count ? *slot_of(table, &key) : 0;
}

static bool grow_index(struct table *table)
{
	size_t slots = table->mask ? 2 * ((size_t)table->mask + 1) : FIRST_SLOTS;

	if (!area_reserve(&table->index, slots * sizeof(uint32_t)))
		return false;
	__builtin_memset(table->index.at, 0, slots * sizeof(uint32_t));
	table->mask = (uint32_t)slots - 1;
	for (uint32_t number = 1; number <= table->count; number++)
		*slot_of(table, table_item(table, number)) = number;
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
	*slot_of(table, &key) = number;
	atomic_signal_fence(memory_order_release);
	return table->count = number;
}

void table_clear(struct table *table)
{
	table->count = table->mask = 0;
	area_release(&table->items);
	area_release(&table->index);
}
