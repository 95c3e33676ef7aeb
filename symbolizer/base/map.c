#include "base/map.h"

#include <string.h>

/* The key (0, 0) marks an empty entry, so that key has an entry of its own after the table. */
struct map_entry {
	uint64_t a, b;
	union map_value value;
};

static uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15u;
	return value ^ value >> 32;
}

static bool is_used(const struct map_entry *entry)
{
	return entry->a | entry->b;
}

/* Returns the key's entry, or the empty one where it belongs. */
static inline struct map_entry *probe(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t at = (size_t)mix(mix(a) + b);; at++) {
		struct map_entry *entry = &map->entries[at & (map->capacity - 1)];

		if ((entry->a == a && entry->b == b) || !is_used(entry))
			return entry;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->entries = allocate_dense(map->capacity + 1, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (is_used(&old.entries[i]))
			*probe(map, old.entries[i].a, old.entries[i].b) = old.entries[i];
	if (old.has_zero_key)
		map->entries[map->capacity] = old.entries[old.capacity];
	free(old.entries);
}

const union map_value *map_find(const struct map *map, uint64_t a, uint64_t b)
{
	if (!(a | b))
		return map->has_zero_key ? &map->entries[map->capacity].value : NULL;

	const struct map_entry *entry = map->capacity ? probe(map, a, b) : NULL;

	return entry && is_used(entry) ? &entry->value : NULL;
}

union map_value *map_insert(struct map *map, uint64_t a, uint64_t b, bool *is_new)
{
	if (3 * map->count >= 2 * map->capacity)
		grow(map);

	struct map_entry *entry = a | b ? probe(map, a, b) : &map->entries[map->capacity];

	*is_new = a | b ? !is_used(entry) : !map->has_zero_key;
	if (*is_new) {
		entry->a = a;
		entry->b = b;
		map->has_zero_key |= !(a | b);
		map->count++;
	}
	return &entry->value;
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
