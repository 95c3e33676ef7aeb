/* Functions by address, in about ten bytes each. */
#pragma once

#include "recorder/kernel_words.h"

#define KERNEL_BLOCK_ENTRIES 32

#define KERNEL_FAMILIES 3

/* Neighbouring functions of one module. In each mask, bit `n` is about entry `n`. */
struct kernel_block {
	uint64_t base;
	const char *module; /* It is empty for the kernel itself. */
	uint32_t size, count;
	uint32_t named; /* The other entries are gaps between functions. */
	/* These are for the table's user, and are zero at first. */
	uint32_t written, judged, in_family[KERNEL_FAMILIES];
	uint16_t starts[KERNEL_BLOCK_ENTRIES]; /* From `base`. */
	uint8_t names[];
};

/* A zeroed one is empty. */
struct kernel_table {
	struct kernel_block **blocks; /* By address, once it is sealed. */
	size_t block_count;
	struct kernel_arena arena;
	struct kernel_words words;
	struct kernel_prefix prefix;
};

/* One function. */
struct kernel_entry {
	struct kernel_block *block;
	uint32_t index;
};

/* The functions of a module come together, and by address. `module` must outlive the table. */
void kernel_table_add(struct kernel_table *table, const char *module, uint64_t start, uint64_t end,
		      struct wire_bytes name);

/* Ends the adding, and allows lookups. */
void kernel_table_seal(struct kernel_table *table);

/* Returns false if no function has the address. */
bool kernel_table_find(const struct kernel_table *table, uint64_t address,
		       struct kernel_entry *entry);

static inline uint64_t kernel_entry_start(struct kernel_entry entry)
{
	return entry.block->base + entry.block->starts[entry.index];
}

static inline uint64_t kernel_entry_end(struct kernel_entry entry)
{
	const struct kernel_block *block = entry.block;

	return block->base +
	       (entry.index + 1 < block->count ? block->starts[entry.index + 1] : block->size);
}

/* The result is in `room`. It costs far more than a lookup. */
struct wire_bytes kernel_table_name(const struct kernel_table *table, struct kernel_entry entry,
				    uint8_t room[KERNEL_MAX_NAME + 1]);

void kernel_table_deinit(struct kernel_table *table);
