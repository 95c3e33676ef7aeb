/* The kernel's loaded modules, and their functions. */
#pragma once

#include "recorder/kernel_table.h"
#include "shared/kallsyms.h"

struct kernel_module {
	uint64_t start, size;
	char name[JOURNAL_MAX_NAME + 1];
};

/* A zeroed one is empty. */
struct kernel_modules {
	struct kernel_table table;
	struct kernel_module *list;
	size_t count;
	uint32_t signature;
	/* The module whose lines are being read, or null, and those lines. */
	const struct kernel_module *current;
	struct kernel_arena names;
	struct kallsyms_symbol *symbols;
	size_t symbol_count;
};

/* Loading takes these three steps. The second is for each line of /proc/kallsyms that names a
 * module. BPF programs and trampolines are left out, since they come and go unannounced. */
void kernel_modules_begin(struct kernel_modules *modules);
void kernel_modules_add(struct kernel_modules *modules, const struct kallsyms_symbol *symbol);
void kernel_modules_end(struct kernel_modules *modules);

/* Whether a module has been loaded, unloaded or replaced since kernel_modules_begin(). */
bool kernel_modules_have_changed(const struct kernel_modules *modules);

void kernel_modules_deinit(struct kernel_modules *modules);
