#include "base/map.h"

#include <string.h>

static uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15u;
	return value ^ value >> 32;
}

static struct map_entry *probe(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t at = (size_t)mix(mix(a) + b);; at++) {
		struct map_entry *entry = &map->entries[at & (map->capacity - 1)];

		if (!entry->value.number || (entry->a == a && entry->b == b))
			return entry;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->entries = allocate(map->capacity, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].value.number)
			*probe(map, old.entries[i].a, old.entries[i].b) = old.entries[i];
	free(old.entries);
}

union map_value *map_slot(struct map *map, uint64_t a, uint64_t b)
{
	if (3 * map->count >= 2 * map->capacity)
		grow(map);

	struct map_entry *entry = probe(map, a, b);

	if (!entry->value.number) {
		entry->a = a;
		entry->b = b;
		map->count++;
	}
	return &entry->value;
}

union map_value map_get(const struct map *map, uint64_t a, uint64_t b)
{
	return map->capacity ? probe(map, a, b)->value : (union map_value){ 0 };
}

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *at = data;
	uint64_t hash = size, word;

	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = mix(hash ^ word);
	}
	while (size--)
		hash = mix(hash ^ *at++);
	return hash;
}
