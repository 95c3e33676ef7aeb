#include "unwind/sparse_memory.h"

#include <string.h>

#include "base/memory.h"

/* Each frame lies just above the last, so going on from the last read is quicker than a search. */
static bool read_word(struct stack_memory *memory, uint64_t address, uint64_t *value)
{
	struct sparse_memory *sparse = (struct sparse_memory *)memory;
	const struct stack_words words = sparse->words;
	size_t next = sparse->next;

	while (next < words.count && words.at[next].address < address)
		next++;
	if (next == words.count || words.at[next].address != address)
		return stack_words_find(words, address, value);
	*value = words.at[next].value;
	sparse->next = next + 1;
	return true;
}

void sparse_memory_init(struct sparse_memory *sparse)
{
	*sparse = (struct sparse_memory){ .memory = { .read_word = read_word,
						      .unchanged_above = UINT64_MAX } };
}

void sparse_memory_deinit(struct sparse_memory *sparse)
{
	free(sparse->buffer);
}

/* The address of the highest word outside the last `same`, or 0 if there is none. */
static uint64_t highest_changed(struct stack_words words, size_t same)
{
	return same < words.count ? words.at[words.count - 1 - same].address : 0;
}

void sparse_memory_load(struct sparse_memory *sparse, struct stack_words words)
{
	struct stack_words *kept = &sparse->words;
	size_t same = kept->count && words.count ? stack_words_same_tail(*kept, words) : 0;

	sparse->memory.unchanged_above =
		MAX(highest_changed(*kept, same), highest_changed(words, same));
	if (words.count >= sparse->capacity) {
		sparse->capacity = 2 * words.count + 1;
		sparse->buffer = reallocate(sparse->buffer, sparse->capacity, sizeof(*words.at));
		same = 0;
	}
	*kept = (struct stack_words){ sparse->buffer + sparse->capacity - words.count,
				      words.count };
	if (same < words.count)
		memcpy(kept->at, words.at, (words.count - same) * sizeof(*words.at));
	sparse->memory.last_address = words.count ? words.at[words.count - 1].address : 0;
	sparse->next = 0;
}
