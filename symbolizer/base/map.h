/* A hash table from a pair of numbers to a number or a pointer. Starts as zeros. */
#pragma once

#include "base/memory.h"

union map_value {
	uint64_t number;
	void *pointer;
};

struct map_entry {
	uint64_t a, b;
	union map_value value;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* The key's value, which is zero if the key is new, and must then be set to something else before
 * the next call. The pointer lasts until that call. */
union map_value *map_slot(struct map *map, uint64_t a, uint64_t b);

/* Zero if the key is absent. */
union map_value map_get(const struct map *map, uint64_t a, uint64_t b);

void map_deinit(struct map *map);

uint64_t hash_bytes(const void *data, size_t size);
