#include "base/child_index.h"

/* A node's further children are in the hash table. */
#define FIRST_CHILDREN 2

/* A node's entry is at its number plus one, so that of NO_PARENT comes first. */
struct first_children {
	uint32_t keys[FIRST_CHILDREN];
	uint32_t numbers[FIRST_CHILDREN]; /* Each is plus one, or 0 if there is no such child. */
};

uint32_t child_index_find(struct child_index *index, uint32_t parent, uint32_t key, uint32_t unused)
{
	while (index->nodes.count <= parent + 1)
		(void)PUSH(index->nodes);

	struct first_children *children = &index->nodes.at[parent + 1];

	for (size_t i = 0; i < FIRST_CHILDREN; i++) {
		if (!children->numbers[i]) {
			children->keys[i] = key;
			children->numbers[i] = unused + 1;
		}
		if (children->keys[i] == key)
			return children->numbers[i] - 1;
	}

	bool is_new;
	union map_value *slot = map_insert(&index->crowded, parent, key, &is_new);

	if (is_new)
		slot->number = unused;
	return (uint32_t)slot->number;
}

void child_index_deinit(struct child_index *index)
{
	RELEASE(index->nodes);
	map_deinit(&index->crowded);
}
