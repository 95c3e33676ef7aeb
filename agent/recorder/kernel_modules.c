#include "recorder/kernel_modules.h"

#include "recorder/proc.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

/* A line is "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". */
static bool parse_module(const char *line, struct kernel_module *module)
{
	const char *size = text_find(line, ' ');
	const char *address = text_search(line, text_length(line), " 0x");
	struct sys_file folder = { 0 };
	char path[sizeof(module->name) + 16];

	if (!size || !address)
		return false;
	text_copy(module->name, sizeof(module->name), line, (size_t)(size - line));
	size++;
	address += 3;
	module->size = text_parse_wide(&size, 10);
	module->start = text_parse_wide(&address, 16);
	text_format(path, sizeof(path), "/sys/module/%s", module->name);
	sys_stat(SYS_CWD, path, &folder);
	module->inode = folder.inode;
	return true;
}

static void list_module(char *line, void *arg)
{
	struct kernel_modules *modules = arg;
	struct kernel_module_list *added = &modules->added;
	struct kernel_module module = { 0 };

	if (!parse_module(line, &module))
		return;
	for (size_t i = 0; i < modules->known.count; i++) {
		struct kernel_module *known = &modules->known.at[i];

		if (known->start == module.start && known->size == module.size &&
		    known->inode == module.inode && !known->is_gone &&
		    text_equal(known->name, module.name)) {
			known->is_listed = true;
			return;
		}
	}
	added->at = reallocate(added->at, added->count + 1, sizeof(module));
	added->at[added->count++] = module;
}

bool kernel_modules_update(struct kernel_modules *modules)
{
	modules->added.count = 0;
	proc_visit_lines(proc_open("/proc/modules"), list_module, modules);

	bool has_changed = modules->added.count;

	for (size_t i = 0; i < modules->known.count; i++) {
		struct kernel_module *known = &modules->known.at[i];

		known->is_gone = !known->is_listed;
		known->is_listed = false;
		has_changed |= known->is_gone;
	}
	return has_changed;
}

void kernel_modules_begin(struct kernel_modules *modules)
{
	kernel_modules_update(modules);
	modules->known = modules->added;
	modules->added = (struct kernel_module_list){ 0 };
}

bool kernel_modules_lack(const struct kernel_modules *modules, uint64_t address)
{
	for (size_t i = 0; i < modules->added.count; i++)
		if (address - modules->added.at[i].start < modules->added.at[i].size)
			return true;
	return false;
}

static void keep_symbol(struct kernel_modules *modules, struct kallsyms_symbol symbol)
{
	/* The code that only starts a module lies elsewhere, and is freed soon. */
	if (symbol.address - modules->current->start >= modules->current->size)
		return;
	kernel_arena_reserve(&modules->names, symbol.name.size, 1);
	symbol.name.data =
		__builtin_memcpy(modules->names.next, symbol.name.data, symbol.name.size);
	modules->names.next += symbol.name.size;
	modules->symbols = reallocate(modules->symbols, modules->symbol_count + 1, sizeof(symbol));
	modules->symbols[modules->symbol_count++] = symbol;
}

/* ARM's stubs for far calls have no symbol, and would pass for the function before them. */
static void keep_stubs(struct kernel_modules *modules)
{
	char text[32];

	proc_read(text, sizeof(text), "/sys/module/%s/sections/.plt", modules->current->name);

	const char *address = text_after(text, "0x");

	if (address)
		keep_symbol(modules,
			    (struct kallsyms_symbol){ .address = text_parse_wide(&address, 16),
						      .name = { (const uint8_t *)"", 0 },
						      .role = KALLSYMS_BOUNDARY });
}

/* Shell sort, which needs no memory. */
static void sort_symbols(struct kallsyms_symbol *symbols, size_t count)
{
	for (size_t gap = count; gap > 1;) {
		gap = gap / 3 + (gap < 3);
		for (size_t i = gap; i < count; i++) {
			const struct kallsyms_symbol symbol = symbols[i];
			size_t at = i;

			for (; at >= gap && symbols[at - gap].address > symbol.address; at -= gap)
				symbols[at] = symbols[at - gap];
			symbols[at] = symbol;
		}
	}
}

static void add_function(void *arg, uint64_t start, uint64_t end, struct wire_bytes name)
{
	struct kernel_modules *modules = arg;

	kernel_table_add(&modules->table, modules->current->name, start, end, name);
}

static void finish_module(struct kernel_modules *modules)
{
	if (!modules->current)
		return;

	struct kallsyms_joiner joiner = { .take = add_function, .arg = modules };

	keep_stubs(modules);
	sort_symbols(modules->symbols, modules->symbol_count);
	for (size_t i = 0; i < modules->symbol_count; i++)
		kallsyms_join(&joiner, &modules->symbols[i]);
	kallsyms_join_last(&joiner, modules->current->start + modules->current->size);
	kernel_arena_deinit(&modules->names);
	modules->symbol_count = 0;
	modules->current = NULL;
}

static bool is_called(const struct kernel_module *module, struct wire_bytes name)
{
	return !module->name[name.size] && !__builtin_memcmp(module->name, name.data, name.size);
}

void kernel_modules_add(struct kernel_modules *modules, const struct kallsyms_symbol *symbol)
{
	if (symbol->role == KALLSYMS_LABEL)
		return;
	if (modules->current && !is_called(modules->current, symbol->module))
		finish_module(modules);
	for (size_t i = 0; !modules->current && i < modules->known.count; i++)
		if (is_called(&modules->known.at[i], symbol->module))
			modules->current = &modules->known.at[i];
	if (modules->current)
		keep_symbol(modules, *symbol);
}

void kernel_modules_end(struct kernel_modules *modules)
{
	finish_module(modules);
	release(modules->symbols);
	modules->symbols = NULL;
	kernel_table_seal(&modules->table);
}

void kernel_modules_deinit(struct kernel_modules *modules)
{
	kernel_table_deinit(&modules->table);
	release(modules->known.at);
	release(modules->added.at);
	*modules = (struct kernel_modules){ 0 };
}
