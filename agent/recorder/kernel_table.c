#include "recorder/kernel_table.h"

#include "runtime/allocate.h"

/* The last block, if it can take a gap and a function at `start`. Otherwise null. */
static struct kernel_block *open_block(const struct kernel_table *table, const char *module,
				       uint64_t start)
{
	if (!table->block_count)
		return NULL;

	struct kernel_block *block = table->blocks[table->block_count - 1];
	const uint64_t offset = start - block->base;

	return block->module == module && offset <= UINT16_MAX &&
			       block->count + (offset > block->size) < KERNEL_BLOCK_ENTRIES &&
			       table->arena.end - table->arena.next >= KERNEL_WORDS_MAX_CODE
		       ? block
		       : NULL;
}

static struct kernel_block *add_block(struct kernel_table *table, const char *module, uint64_t base)
{
	kernel_arena_reserve(&table->arena, sizeof(struct kernel_block) + KERNEL_WORDS_MAX_CODE,
			     _Alignof(struct kernel_block));

	struct kernel_block *block = (struct kernel_block *)table->arena.next;

	block->base = base;
	block->module = module;
	table->arena.next = block->names;
	table->prefix.count = 0;
	table->blocks =
		reallocate(table->blocks, table->block_count + 1, sizeof(struct kernel_block *));
	return table->blocks[table->block_count++] = block;
}

void kernel_table_add(struct kernel_table *table, const char *module, uint64_t start, uint64_t end,
		      struct wire_bytes name)
{
	struct kernel_block *block = open_block(table, module, start);

	if (!block)
		block = add_block(table, module, start);
	if (start - block->base > block->size)
		block->starts[block->count++] = (uint16_t)block->size;
	block->named |= 1u << block->count;
	block->starts[block->count++] = (uint16_t)(start - block->base);
	block->size = (uint32_t)(end - block->base);
	table->arena.next =
		kernel_words_put(&table->words, table->arena.next, &table->prefix, name);
}

/* Insertion suits this: the kernel's own blocks are in order already, and modules have few. */
void kernel_table_seal(struct kernel_table *table)
{
	kernel_words_seal(&table->words);
	for (size_t i = 1; i < table->block_count; i++) {
		struct kernel_block *block = table->blocks[i];
		size_t at = i;

		for (; at && table->blocks[at - 1]->base > block->base; at--)
			table->blocks[at] = table->blocks[at - 1];
		table->blocks[at] = block;
	}
}

bool kernel_table_find(const struct kernel_table *table, uint64_t address,
		       struct kernel_entry *entry)
{
	size_t low = 0;

	for (size_t high = table->block_count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (table->blocks[middle]->base <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;

	struct kernel_block *block = table->blocks[low - 1];

	if (address - block->base >= block->size)
		return false;

	const uint32_t offset = (uint32_t)(address - block->base);
	uint32_t index = 0;

	for (uint32_t step = KERNEL_BLOCK_ENTRIES / 2; step; step /= 2)
		if (index + step < block->count && block->starts[index + step] <= offset)
			index += step;
	*entry = (struct kernel_entry){ block, index };
	return block->named >> index & 1;
}

struct wire_bytes kernel_table_name(const struct kernel_table *table, struct kernel_entry entry,
				    uint8_t room[KERNEL_MAX_NAME + 1])
{
	size_t earlier = 0;

	for (uint32_t i = 0; i < entry.index; i++)
		earlier += entry.block->named >> i & 1;
	return (struct wire_bytes){ room, kernel_words_get(&table->words, entry.block->names,
							   earlier, room) };
}

void kernel_table_deinit(struct kernel_table *table)
{
	release(table->blocks);
	kernel_arena_deinit(&table->arena);
	kernel_words_deinit(&table->words);
	*table = (struct kernel_table){ 0 };
}
