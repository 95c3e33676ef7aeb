/* Small blocks come from one free list for each power of two, and large ones from mmap. */
#include "runtime/allocate.h"

#include "core/sys.h"
#include "runtime/messages.h"
#include "runtime/start.h"

#define LEAST_BLOCK 32u
#define SMALL_SIZES 8 /* Up to a page. */
#define SLAB_BYTES (64u << 10)

struct block {
	_Alignas(2 * sizeof(size_t)) size_t size; /* It includes this header. */
	struct block *next_free;
};

static struct {
	struct block *free[SMALL_SIZES];
	char *slab;
	size_t slab_left;
} heap;

static void *checked(void *memory)
{
	if (!memory) {
		say("out of memory");
		runtime_exit(EXIT_OWN_FAILURE);
	}
	return memory;
}

/* SMALL_SIZES for a large block. */
static unsigned list_for(size_t size)
{
	unsigned list = 0;

	while (list < SMALL_SIZES && LEAST_BLOCK << list < size)
		list++;
	return list;
}

static struct block *take_small(unsigned list)
{
	const size_t size = LEAST_BLOCK << list;
	struct block *block = heap.free[list];

	if (block) {
		heap.free[list] = block->next_free;
		return __builtin_memset(block, 0, size);
	}
	if (heap.slab_left < size) {
		heap.slab = checked(sys_allocate(SLAB_BYTES));
		heap.slab_left = SLAB_BYTES;
	}
	heap.slab_left -= size;
	return (struct block *)(heap.slab + heap.slab_left);
}

void *allocate(size_t size)
{
	if (size > SIZE_MAX / 2)
		checked(NULL);
	size += sizeof(struct block);

	const unsigned list = list_for(size);
	struct block *block = list < SMALL_SIZES ? take_small(list) : checked(sys_allocate(size));

	block->size = list < SMALL_SIZES ? LEAST_BLOCK << list : size;
	return block + 1;
}

void release(void *memory)
{
	if (!memory)
		return;

	struct block *block = (struct block *)memory - 1;
	const unsigned list = list_for(block->size);

	if (list == SMALL_SIZES) {
		sys_release(block, block->size);
		return;
	}
	block->next_free = heap.free[list];
	heap.free[list] = block;
}

void *reallocate(void *memory, size_t count, size_t size)
{
	const size_t room = memory ? ((struct block *)memory)[-1].size - sizeof(struct block) : 0;
	const size_t bytes = count > SIZE_MAX / 4 / size ? SIZE_MAX : count * size;

	if (memory && bytes <= room)
		return memory;

	/* Growing by half keeps it cheap to add to a large array one item at a time. */
	void *grown = allocate(bytes < room + room / 2 ? room + room / 2 : bytes);

	if (memory)
		__builtin_memcpy(grown, memory, room);
	release(memory);
	return grown;
}
