#include "unwind/sparse_memory.h"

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

struct sparse_memory sparse_memory_of(struct stack_words words)
{
	const uint64_t last = words.count ? words.at[words.count - 1].address : 0;

	return (struct sparse_memory){ { read_word, UINT64_MAX, last }, words, 0 };
}
