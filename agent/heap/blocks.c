#include "heap/blocks.h"

#include <stdatomic.h>

#include "core/service_wait.h"
#include "heap/area.h"

#define LEAST_BITS 10

uint8_t blocks_filter[1 << BLOCKS_FILTER_BITS] SELDOM_TOUCHED;

/* Open addressing, with no tombstones. */
static struct {
	struct area slots, spare;
	size_t count, capacity;
	unsigned bits;
	volatile bool changing;
} blocks;

static void set_changing(bool changing)
{
	atomic_signal_fence(memory_order_seq_cst);
	blocks.changing = changing;
	atomic_signal_fence(memory_order_seq_cst);
}

bool blocks_are_changing(void)
{
	return blocks.changing;
}

static size_t home_of(uintptr_t address)
{
	uint32_t hash = (uint32_t)(address >> 3) * 0x9e3779b1u;

	return (hash ^ hash >> 16) * 0x85ebca6bu >> (32 - blocks.bits);
}

static inline struct block *slot_of(uintptr_t address)
{
	struct block *slots = blocks.slots.at;
	size_t i = home_of(address);

	while (slots[i].address && slots[i].address != address)
		i = (i + 1) & (blocks.capacity - 1);
	return &slots[i];
}

static __attribute__((noinline)) bool resize(unsigned bits)
{
	static struct area old;
	size_t capacity = blocks.capacity;

	if (!area_reserve(&blocks.spare, sizeof(struct block) << bits))
		return false;
	area_move(&old, &blocks.slots);
	area_move(&blocks.slots, &blocks.spare);
	blocks.bits = bits;
	blocks.capacity = (size_t)1 << bits;
	for (const struct block *at = old.at; capacity--; at++)
		if (at->address)
			*slot_of(at->address) = *at;
	area_release(&old);
	return true;
}

/* A count that has reached UINT8_MAX stays there, since its true value is lost. */
static void count_in_filter(uintptr_t address, int change)
{
	uint8_t *slot = blocks_filter_slot(address);

	if (*slot != UINT8_MAX)
		*slot = (uint8_t)(*slot + change);
}

HOT bool blocks_add(struct block block)
{
	set_changing(true);

	bool fits = blocks.count < blocks.capacity / 4 * 3 ||
		    resize(blocks.capacity ? blocks.bits + 1 : LEAST_BITS);

	if (fits) {
		*slot_of(block.address) = block;
		count_in_filter(block.address, 1);
		blocks.count++;
	}
	set_changing(false);
	return fits;
}

HOT bool blocks_remove(uintptr_t address, struct block *block)
{
	struct block *slots = blocks.slots.at, *slot = blocks.count ? slot_of(address) : NULL;

	if (!slot || !slot->address)
		return false;
	*block = *slot;
	set_changing(true);

	size_t mask = blocks.capacity - 1, hole = (size_t)(slot - slots);

	for (size_t i = (hole + 1) & mask; slots[i].address; i = (i + 1) & mask) {
		if (((i - home_of(slots[i].address)) & mask) >= ((i - hole) & mask)) {
			slots[hole] = slots[i];
			hole = i;
		}
	}
	slots[hole].address = 0;
	count_in_filter(address, -1);
	if (--blocks.count < blocks.capacity / 16 && blocks.bits >= LEAST_BITS + 2)
		resize(blocks.bits - 2);
	set_changing(false);
	return true;
}

COLD void blocks_discount(void)
{
	for (size_t i = 0; i < blocks.capacity; i++)
		((struct block *)blocks.slots.at)[i].counted = false;
}

static void sift_down(struct block *heap, size_t root, size_t count)
{
	struct block sinking = heap[root];

	for (size_t child; (child = 2 * root + 1) < count; root = child) {
		child += child + 1 < count && heap[child + 1].address > heap[child].address;
		if (heap[child].address < sinking.address)
			break;
		heap[root] = heap[child];
	}
	heap[root] = sinking;
	service_progress();
}

COLD struct block *blocks_sort(size_t *count)
{
	struct block *slots = blocks.slots.at;

	*count = 0;
	for (size_t i = 0; i < blocks.capacity; i++)
		if (slots[i].address)
			slots[(*count)++] = slots[i];
	for (size_t i = *count / 2; i--;)
		sift_down(slots, i, *count);
	for (size_t left = *count; left-- > 1;) {
		struct block highest = *slots;

		*slots = slots[left];
		slots[left] = highest;
		sift_down(slots, 0, left);
	}
	return slots;
}

COLD void blocks_clear(void)
{
	if (blocks.capacity)
		__builtin_memset(blocks_filter, 0, sizeof(blocks_filter));
	blocks.count = blocks.capacity = 0;
	area_release(&blocks.slots);
}
