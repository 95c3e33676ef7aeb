#include "core/frame_sizes.h"

/* Code is read in blocks, which count from the start of their mapping. */
#define BLOCK 8192u
/* A prologue is looked for in an address's own block, and in this many before it. */
#define EARLIER_BLOCKS 2
/* A size that fits no single instruction is taken in pieces, at most this far apart. */
#define PIECE_DISTANCE 96u
#define MARGIN (2 * PIECE_DISTANCE)
#define SLOTS 4096u
/* Data that looks like code addresses could otherwise keep the service thread busy for good. */
#define BLOCKS_AT_ONCE 256
#define BLOCKS_PER_SAMPLE 2

/* A block's entries follow the slot that it hashes to, with no empty slot in between. A block that
 * has been read has at least one, whose size is 0. */
static struct {
	struct entry {
		uintptr_t key; /* 0 in an empty slot. */
		uint32_t offset, size;
	} entries[SLOTS];
	unsigned count;
	int blocks_owed;
} sizes;

/* It differs for a library that has taken another's place. */
static uintptr_t key_of(const struct module *module, uintptr_t block)
{
	return module->start + block * BLOCK + module->since % BLOCK;
}

static unsigned slot_of(uintptr_t key)
{
	return ((uint32_t)(key / BLOCK) * 0x9e3779b1u >> 16) % SLOTS;
}

/* The block's last entry at or before `offset` in the mapping. Null if the block is unread. */
static const struct entry *find_entry(uintptr_t key, uintptr_t offset)
{
	const struct entry *last = NULL;

	for (unsigned slot = slot_of(key); sizes.entries[slot].key; slot = (slot + 1) % SLOTS)
		if (sizes.entries[slot].key == key && sizes.entries[slot].offset <= offset)
			last = &sizes.entries[slot];
	return last;
}

/* Entries of one block must be added in rising order. */
static void add_entry(uintptr_t key, uintptr_t offset, uint32_t size)
{
	unsigned slot = slot_of(key);

	if (sizes.count > SLOTS / 4 * 3)
		return;
	while (sizes.entries[slot].key)
		slot = (slot + 1) % SLOTS;
	sizes.entries[slot] = (struct entry){ key, (uint32_t)offset, size };
	sizes.count++;
}

static void read_block(const struct module *module, uintptr_t block)
{
	const uintptr_t key = key_of(module, block), first = block * BLOCK;
	const uintptr_t from = block ? first - MARGIN : 0,
			left = module->end - module->start - from;
	_Alignas(uint32_t) uint8_t code[BLOCK + 2 * MARGIN];
	const size_t size = left < sizeof(code) ? left : sizeof(code);
	uint32_t total = 0;

	if (sizes.count > SLOTS / 2)
		__builtin_memset(&sizes, 0, offsetof(typeof(sizes), blocks_owed));
	add_entry(key, 0, 0);
	if (!peek_read(modules_peek(), module->start + from, code, size))
		return;
	for (size_t at = MACHINE_GROWTH_CONTEXT, last = 0;
	     at + MACHINE_GROWTH_CONTEXT <= size && from + at < first + BLOCK;
	     at += MACHINE_CODE_UNIT) {
		const int32_t growth = machine_stack_growth(code + at);

		if (growth < 0 || at - last > PIECE_DISTANCE)
			total = 0;
		if (growth <= 0)
			continue;
		last = at;
		total += (uint32_t)growth;
		if (total >= FRAME_SIZES_LEAST && from + at >= first)
			add_entry(key, from + at, total);
	}
}

/* With `is_new` null, it reads the blocks that it lacks. */
uint32_t frame_sizes_find(struct module_table *table, uintptr_t address, bool *is_new)
{
	const struct module *module = modules_find(table, address);

	if (!module || !module->is_elf)
		return 0;

	const uintptr_t offset = address - module->start;

	for (uintptr_t back = 0; back <= EARLIER_BLOCKS && back <= offset / BLOCK; back++) {
		const uintptr_t block = offset / BLOCK - back;
		const struct entry *entry = find_entry(key_of(module, block), offset);

		if (entry && entry->size)
			return entry->size;
		if (!entry && is_new) {
			*is_new = true;
		} else if (!entry && sizes.blocks_owed < BLOCKS_AT_ONCE) {
			sizes.blocks_owed++;
			read_block(module, block);
		}
	}
	return 0;
}

void frame_sizes_learn(uintptr_t address)
{
	frame_sizes_find(modules_current(), address, NULL);
}

void frame_sizes_allow(void)
{
	if (sizes.blocks_owed > 0)
		sizes.blocks_owed -= BLOCKS_PER_SAMPLE;
}
