#include "unwind/dense_memory.h"

#include "base/cursor.h"
#include "shared/instructions.h"

#define FETCHED_BYTES 1024
#define CACHE_LINE 64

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
	/* The copy lies in a large file, and a walk would wait for each frame's bytes in turn. */
	for (size_t i = 0; i < MIN(copy.size, FETCHED_BYTES); i += CACHE_LINE)
		__builtin_prefetch(copy.data + i);
	return (struct dense_memory){
		{ read_word, UINT64_MAX, start }, start, copy, word_size, mask
	};
}
