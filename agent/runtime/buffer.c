#include "runtime/buffer.h"

#include "runtime/allocate.h"

void buffer_add(void *arg, const void *data, size_t size)
{
	struct buffer *buffer = arg;

	buffer->data = reallocate(buffer->data, buffer->size + size, 1);
	__builtin_memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
}
