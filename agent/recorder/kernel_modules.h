/* The kernel's loaded modules, and their functions. */
#pragma once

#include "recorder/kernel_table.h"
#include "shared/kallsyms.h"

struct kernel_module {
	char name[JOURNAL_MAX_NAME +
		  1]; /* It comes first, so that a block's `module` leads here. */
	bool is_listed, is_gone;
	uint64_t start, size;
	/* A new build often has the name, size and address of the old, but its folder in /sys is
	 * new. */
	uint64_t inode;
};

struct kernel_module_list {
	struct kernel_module *at;
	size_t count;
};

/* A zeroed one is empty. */
struct kernel_modules {
	struct kernel_table table;
	struct kernel_module_list known; /* Those that the table has. */
	struct kernel_module_list added; /* Those that were loaded later. */
	/* The module whose lines are being read, or null, and those lines. */
	const struct kernel_module *current;
	struct kernel_arena names;
	struct kallsyms_symbol *symbols;
	size_t symbol_count;
};

/* Loading an empty one takes these three steps. The second is for each line of /proc/kallsyms that
 * names a module. BPF programs and trampolines are left out, since they come and go unannounced. */
void kernel_modules_begin(struct kernel_modules *modules);
void kernel_modules_add(struct kernel_modules *modules, const struct kallsyms_symbol *symbol);
void kernel_modules_end(struct kernel_modules *modules);

/* Reads /proc/modules again. It marks the known modules that have gone, and lists the added.
 * Returns whether there are any of either. */
bool kernel_modules_update(struct kernel_modules *modules);

/* Whether the address is in a module whose functions the table lacks. */
bool kernel_modules_lack(const struct kernel_modules *modules, uint64_t address);

static inline bool kernel_block_is_gone(const struct kernel_block *block)
{
	return ((const struct kernel_module *)(const void *)block->module)->is_gone;
}

void kernel_modules_deinit(struct kernel_modules *modules);
