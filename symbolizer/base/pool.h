/* An arena: all that is in it is freed together. It can also intern data, keeping one copy of equal
 * contents. A zeroed one is empty. */
#pragma once

#include "base/map.h"

struct pool {
	VECTOR(void *) blocks;
	char *next;
	size_t left;
	struct map interned;
};

/* Zeroed, and aligned for any of our types. */
void *pool_allocate(struct pool *pool, size_t size);

/* Equal contents give the same pointer. A NUL follows the copy. */
const void *pool_intern_bytes(struct pool *pool, const void *data, size_t size);
const char *pool_intern(struct pool *pool, const char *text);
const char *pool_format(struct pool *pool, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

void pool_deinit(struct pool *pool);
