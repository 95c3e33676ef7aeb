#include "base/pool.h"

#include <string.h>

#define BLOCK_SIZE 4096

void *pool_allocate(struct pool *pool, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size > pool->left || !pool->next) {
		pool->left = MAX(size, (size_t)BLOCK_SIZE << MIN(pool->blocks.count, 6));
		pool->next = allocate(pool->left, 1);
		*PUSH(pool->blocks) = pool->next;
	}
	pool->left -= size;
	pool->next += size;
	return pool->next - size;
}

const void *pool_intern_bytes(struct pool *pool, const void *data, size_t size)
{
	for (uint64_t hash = hash_bytes(data, size);; hash++) {
		union map_value *slot = map_slot(&pool->interned, hash, size);

		if (!slot->pointer) {
			slot->pointer = pool_allocate(pool, size + 1);
			return size ? memcpy(slot->pointer, data, size) : slot->pointer;
		}
		if (!size || memcmp(slot->pointer, data, size) == 0)
			return slot->pointer;
	}
}

const char *pool_intern(struct pool *pool, const char *text)
{
	return pool_intern_bytes(pool, text, strlen(text));
}

const char *pool_format(struct pool *pool, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = string_vformat(format, args);
	va_end(args);

	const char *kept = pool_intern(pool, text);

	free(text);
	return kept;
}

void pool_deinit(struct pool *pool)
{
	EACH (block, pool->blocks)
		free(*block);
	RELEASE(pool->blocks);
	map_deinit(&pool->interned);
	*pool = (struct pool){ 0 };
}
