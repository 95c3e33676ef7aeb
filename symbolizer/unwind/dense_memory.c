#include "unwind/dense_memory.h"

#include "base/cursor.h"
#include "shared/instructions.h"

static bool read_word(struct stack_memory *memory, uint64_t address, uint64_t *value)
{
	const struct dense_memory *dense = (const struct dense_memory *)memory;
	const uint64_t offset = address - dense->start;

	*value = 0;
	if (offset >= dense->copy.size || dense->copy.size - offset < dense->word_size)
		return false;

	const uint8_t *at = dense->copy.data + offset;

	*value = (dense->word_size == 8 ? little64(at) : little32(at)) & dense->mask;
	return true;
}

struct dense_memory dense_memory_of(uint64_t start, struct bytes copy, uint8_t word_size,
				    uint64_t mask)
{
	return (struct dense_memory){
		{ read_word, UINT64_MAX, start }, start, copy, word_size, mask
	};
}
