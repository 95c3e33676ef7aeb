/* A hash table from a pair of numbers to a number or a pointer. Any key and any value may be
 * stored, zero included. A zeroed map is empty.
 *
 * A pointer to a value lasts until the next call that can add a key. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

union map_value {
	uint64_t number;
	void *pointer;
};

struct map {
	size_t count;
	/* The rest is private. */
	struct map_entry *entries;
	size_t capacity;
	bool has_zero_key;
};

/* Returns the key's value, or null if the key is absent. */
const union map_value *map_find(const struct map *map, uint64_t a, uint64_t b);

/* Returns the key's value. An absent key is added with the value zero, which sets `*is_new`. */
union map_value *map_insert(struct map *map, uint64_t a, uint64_t b, bool *is_new);

/* For a map that serves as a set. Returns false if the key was there already. */
static inline bool map_add(struct map *map, uint64_t a, uint64_t b)
{
	bool is_new;

	map_insert(map, a, b, &is_new);
	return is_new;
}

/* These two are for counters and pointers, where an absent key may as well read as zero. */
static inline union map_value *map_slot(struct map *map, uint64_t a, uint64_t b)
{
	bool is_new;

	return map_insert(map, a, b, &is_new);
}

static inline union map_value map_get(const struct map *map, uint64_t a, uint64_t b)
{
	const union map_value *value = map_find(map, a, b);

	return value ? *value : (union map_value){ 0 };
}

void map_deinit(struct map *map);

uint64_t hash_bytes(const void *data, size_t size);
