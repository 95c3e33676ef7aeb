#include "unwind/dense_memory.h"

#include "base/cursor.h"

static bool read_word(struct stack_memory *memory, uint64_t address, uint64_t *value)
{
	const struct dense_memory *dense = (const struct dense_memory *)memory;
	struct cursor in = { .bytes = dense->copy };

	cursor_bytes(&in, address - dense->start);
	*value = cursor_unsigned(&in, dense->word_size) & dense->mask;
	return !in.bad;
}

struct dense_memory dense_memory_of(uint64_t start, struct bytes copy, uint8_t word_size,
				    uint64_t mask)
{
	return (struct dense_memory){
		{ read_word, UINT64_MAX, start }, start, copy, word_size, mask
	};
}
