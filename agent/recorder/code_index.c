#include "recorder/code_index.h"

#define KEPT 8

static struct kept_index {
	uint32_t serial; /* As in its process's `index_serial`. */
	uint32_t last_used;
	_Alignas(uintptr_t) uint8_t entries[CODE_INDEX_SIZE];
} kept[KEPT];

static void fill(uint8_t *entries, const struct process *process)
{
	__builtin_memset(entries, 0, CODE_INDEX_SIZE);
	for (size_t i = process->mapping_count; i--;) {
		const uint64_t first = process->mappings[i].start >> CODE_INDEX_SHIFT;
		const uint64_t last = (process->mappings[i].end - 1) >> CODE_INDEX_SHIFT;

		for (uint64_t at = first; at <= last && at - first < CODE_INDEX_SIZE; at++)
			entries[at % CODE_INDEX_SIZE] =
				i + 1 < CODE_INDEX_ANY ? (uint8_t)(i + 1) : CODE_INDEX_ANY;
	}
}

uint8_t *code_index_of(struct process *process)
{
	static uint32_t uses;
	struct kept_index *index = kept, *oldest = kept;

	uses += uses == UINT32_MAX ? 2 : 1;
	for (; index < kept + KEPT; index++) {
		if (process->index_serial && index->serial == process->index_serial)
			break;
		if (index->last_used < oldest->last_used)
			oldest = index;
	}
	if (index == kept + KEPT) {
		index = oldest;
		index->serial = process->index_serial = uses;
		fill(index->entries, process);
	}
	index->last_used = uses;
	return index->entries;
}
