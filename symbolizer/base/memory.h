/* Allocation that ends the program when memory runs out, and growing arrays. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS(a) ((a) < 0 ? -(a) : (a))
#define UNUSED __attribute__((unused))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void out_of_memory(void) __attribute__((noreturn));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* Like allocate(), for a table of which every page will be read and then written. */
void *allocate_dense(size_t count, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *string_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* A growing array. A zeroed one is empty. Growing moves the elements. */
#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, capacity;                                                            \
	}

/* Adds a zeroed element, and yields a pointer to it. */
#define PUSH(vector)                                                                               \
	((__typeof__((vector).at))__builtin_memset(PUSH_UNSET(vector), 0, sizeof(*(vector).at)))

/* The same for a caller that sets all of a large element. */
#define PUSH_UNSET(vector)                                                                         \
	((vector).at = vector_grow((vector).at, (vector).count, &(vector).capacity,                \
				   sizeof(*(vector).at)),                                          \
	 &(vector).at[(vector).count++])

/* The vector must not grow meanwhile. */
#define EACH(item, vector)                                                                         \
	for (__typeof__(*(vector).at) *(item) = (vector).at;                                       \
	     (item) && (item) < (vector).at + (vector).count; (item)++)

#define SORT(vector, compare)                                                                      \
	((vector).count ? qsort((vector).at, (vector).count, sizeof(*(vector).at), compare)        \
			: (void)0)

/* Sorts for RANK, several times as fast as SORT. Elements with equal keys keep their order. */
#define SORT_BY_KEY(vector) sort_by_key((vector).at, (vector).count, sizeof(*(vector).at))

#define RELEASE(vector)                                                                            \
	(free((vector).at), (vector).at = NULL, (vector).count = (vector).capacity = 0)

/* Counts the elements whose first member is at most `key`. That member must be a uint64_t, and the
 * vector must be sorted by it. */
#define RANK(vector, key) sorted_rank((vector).at, (vector).count, sizeof(*(vector).at), key)

/* The same for those below `key`, so it is the index of the first that is not. */
#define RANK_BELOW(vector, key) ((key) ? RANK(vector, (key)-1) : 0)

static inline void *vector_grow(void *elements, size_t count, size_t *capacity, size_t size)
{
	if (!elements || count == *capacity) {
		*capacity = count ? 2 * count : 4;
		elements = reallocate(elements, *capacity, size);
	}
	return elements;
}

size_t sorted_rank(const void *elements, size_t count, size_t size, uint64_t key);
void sort_by_key(void *elements, size_t count, size_t size);

/* Orders elements for RANK. */
int compare_first_u64(const void *a, const void *b);

typedef VECTOR(const char *) string_list;
typedef VECTOR(uint64_t) address_list;
typedef VECTOR(uint8_t) byte_buffer;

/* Makes room for `more` bytes after the buffer's end, and returns where they go. */
uint8_t *buffer_reserve(byte_buffer *buffer, size_t more);

/* Borrowed bytes. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

void buffer_append(byte_buffer *buffer, struct bytes bytes);

/* A stream that writes to memory. It must not be moved. The caller frees `text` after its end. */
struct memory_stream {
	FILE *file;
	char *text;
	size_t size;
};

FILE *memory_stream_open(struct memory_stream *stream) __attribute__((returns_nonnull));

/* A NUL follows the bytes. */
struct bytes memory_stream_end(struct memory_stream *stream);
