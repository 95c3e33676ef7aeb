#include "base/memory.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* MADV_POPULATE_WRITE takes all the faults in one call. Before Linux 5.14 it fails and does
 * nothing. */
#define POPULATE_WRITE 23
#define WORTH_POPULATING ((size_t)256 << 10)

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

/* A fresh page from calloc() would fault twice: when it is read, and when it is written. Huge pages
 * are no help, as a virtual machine can take several times as long to provide them. */
void *allocate_dense(size_t count, size_t size)
{
	uint8_t *memory = reallocate(NULL, count, size);

	if (count * size >= WORTH_POPULATING) {
		const size_t before = (uintptr_t)memory % (size_t)getpagesize();

		madvise(memory - before, before + count * size, POPULATE_WRITE);
	}
	return memset(memory, 0, count * size);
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

static uint64_t key_at(const void *elements, size_t index, size_t size)
{
	return *(const uint64_t *)((const char *)elements + index * size);
}

size_t sorted_rank(const void *elements, size_t count, size_t size, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (key_at(elements, middle, size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

struct keyed {
	uint64_t key;
	size_t index;
};

static void sort_by_byte(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t next[UINT8_MAX + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(uint8_t)(from[i].key >> shift) + 1]++;
	for (size_t i = 1; i <= UINT8_MAX; i++)
		next[i] += next[i - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(uint8_t)(from[i].key >> shift)]++] = from[i];
}

/* A radix sort, over the bytes in which the keys differ. */
void sort_by_key(void *elements, size_t count, size_t size)
{
	size_t in_order = 1;

	while (in_order < count &&
	       key_at(elements, in_order - 1, size) <= key_at(elements, in_order, size))
		in_order++;
	if (in_order >= count)
		return;

	struct keyed *keys = reallocate(NULL, count, sizeof(*keys));
	struct keyed *spare = reallocate(NULL, count, MAX(size, sizeof(*keys)));
	struct keyed *from = keys, *to = spare;
	uint64_t differing = 0;

	for (size_t i = 0; i < count; i++) {
		keys[i] = (struct keyed){ key_at(elements, i, size), i };
		differing |= keys[i].key ^ keys->key;
	}
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(differing >> shift))
			continue;
		sort_by_byte(from, to, count, shift);
		from = to;
		to = from == keys ? spare : keys;
	}
	if (from != keys)
		memcpy(keys, from, count * sizeof(*keys));
	memcpy(spare, elements, count * size);
	for (size_t i = 0; i < count; i++)
		memcpy((char *)elements + i * size, (char *)spare + keys[i].index * size, size);
	free(spare);
	free(keys);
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
