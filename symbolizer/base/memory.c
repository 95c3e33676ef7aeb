#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

void out_of_memory(void)
{
	fputs("crossprof: out of memory\n", stderr);
	exit(EXIT_FAILURE);
}

static void *must(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return must(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return must(reallocarray(memory, count ? count : 1, size));
}

char *string_copy(const char *text)
{
	return must(strdup(text));
}

char *string_vformat(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = string_vformat(format, args);
	va_end(args);
	return text;
}

size_t sorted_rank(const void *elements, size_t count, size_t size, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (*(const uint64_t *)((const char *)elements + middle * size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int compare_first_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint8_t *buffer_reserve(byte_buffer *buffer, size_t more)
{
	if (!buffer->at || more > buffer->capacity - buffer->count) {
		buffer->capacity = MAX(2 * buffer->capacity, buffer->count + more);
		buffer->at = reallocate(buffer->at, buffer->capacity, 1);
	}
	return buffer->at + buffer->count;
}

void buffer_append(byte_buffer *buffer, struct bytes bytes)
{
	if (bytes.size)
		memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
	buffer->count += bytes.size;
}

FILE *memory_stream_open(struct memory_stream *stream)
{
	return stream->file = must(open_memstream(&stream->text, &stream->size));
}

struct bytes memory_stream_end(struct memory_stream *stream)
{
	bool failed = ferror(stream->file);

	must(fclose(stream->file) || failed ? NULL : stream->text);
	return (struct bytes){ (const uint8_t *)stream->text, stream->size };
}
