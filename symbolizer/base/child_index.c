#include "base/child_index.h"

/* A node's further children are in the hash table. */
#define MAX_LISTED 4

/* A node's links are at its number plus one, so those of NO_PARENT come first and 0 ends a list. */
struct child_links {
	uint32_t key, first_child, next;
};

uint32_t child_index_find(struct child_index *index, uint32_t parent, uint32_t key, uint32_t unused)
{
	while (index->links.count <= (size_t)unused + 1)
		(void)PUSH(index->links);

	struct child_links *links = index->links.at;
	uint32_t *link = &links[parent + 1].first_child;

	for (unsigned listed = 0; listed < MAX_LISTED; listed++, link = &links[*link].next) {
		if (!*link) {
			*link = unused + 1;
			links[*link].key = key;
		}
		if (links[*link].key == key)
			return *link - 1;
	}

	bool is_new;
	union map_value *slot = map_insert(&index->crowded, parent, key, &is_new);

	if (is_new)
		slot->number = unused;
	return (uint32_t)slot->number;
}

void child_index_deinit(struct child_index *index)
{
	RELEASE(index->links);
	map_deinit(&index->crowded);
}
