/*
 * Finds the child of a tree's node by a key. In a call tree most nodes have one or two children,
 * and for those this takes a fraction of a hash table's memory and cache misses. A zeroed index is
 * empty.
 */
#pragma once

#include "base/map.h"

#define NO_PARENT UINT32_MAX

struct child_index {
	VECTOR(struct first_children) nodes;
	struct map crowded;
};

/* Returns the number of that child. If there is none, it gets the number `unused`. */
uint32_t child_index_find(struct child_index *index, uint32_t parent, uint32_t key,
			  uint32_t unused);

void child_index_deinit(struct child_index *index);
