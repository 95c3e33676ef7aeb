#include "core/modules.h"

#include <errno.h>
#include <sys/auxv.h>

#include "core/text.h"

static struct {
	struct module_table *tables; /* Two. Never freed, as a handler may still be reading. */
	_Atomic(struct module_table *) current;
	struct peek peek;
	uintptr_t program_entry;
} modules;

struct refresh {
	struct module_table *old, *next;
	uintptr_t wanted;
	size_t unchanged;
};

void modules_init(void)
{
	modules.program_entry = getauxval(AT_ENTRY);
}

long modules_open(void)
{
	if (!modules.tables)
		modules.tables = sys_allocate(2 * sizeof(*modules.tables));
	if (!modules.tables)
		return -ENOMEM;
	if (!modules.current)
		modules.current = modules.tables;
	modules.current->count = 0;
	modules.current->holds_unnumbered = false;
	return modules_reopen();
}

long modules_reopen(void)
{
	return peek_open(&modules.peek);
}

void modules_close(void)
{
	peek_close(&modules.peek);
}

const struct peek *modules_peek(void)
{
	return &modules.peek;
}

struct module_table *modules_current(void)
{
	return atomic_load_explicit(&modules.current, memory_order_acquire);
}

struct module *modules_search(struct module_table *table, uintptr_t address)
{
	for (size_t low = 0, high = table->count; low < high;) {
		struct module *module = &table->modules[(low + high) / 2];

		if (address < module->start)
			high = (low + high) / 2;
		else if (address >= module->end)
			low = (low + high) / 2 + 1;
		else
			return module;
	}
	return NULL;
}

bool module_is_loaded(const struct module *module)
{
	for (unsigned i = 0; i < module->witness_count && i < MODULES_WITNESSES; i++)
		if (!sys_word_equals(module->witnesses[i].address, module->witnesses[i].value))
			return false;
	return true;
}

static void add_witness(struct module *module, uintptr_t address)
{
	struct witness *witness = &module->witnesses[module->witness_count];

	witness->address = address & ~(uintptr_t)3;
	if (peek_read(&modules.peek, witness->address, &witness->value, sizeof(witness->value)))
		module->witness_count++;
}

static bool holds(const struct maps_entry *mapping, uintptr_t address)
{
	return address >= mapping->start && address < mapping->end;
}

/* False if the mapping holds no code. */
static bool describe(struct module *module, const struct maps_entry *mapping)
{
	struct loaded_elf *elf = &module->elf;

	*module = (struct module){ .start = mapping->start,
				   .end = mapping->end,
				   .offset = mapping->offset,
				   .inode = mapping->inode,
				   .is_program = holds(mapping, modules.program_entry) };

	enum loaded_elf_kind kind = loaded_elf_read(&modules.peek, mapping, elf);

	module->is_elf = kind == LOADED_ELF_CODE;
	if (!module->is_elf)
		return kind == LOADED_ELF_NONE &&
		       (!mapping->inode || !mapping->header || sys_readable(mapping->header));
	if (!peek_read(&modules.peek, elf->build_id, module->build_id, elf->build_id_size))
		return false;
	if (module->is_program)
		return true;
	if (elf->build_id_size >= sizeof(uint32_t)) {
		add_witness(module, elf->build_id);
		return module->witness_count &&
		       __builtin_memcmp(&module->witnesses->value, module->build_id, 4) == 0;
	}
	add_witness(module, elf->section_table_field);
	add_witness(module,
		    mapping->start + (elf->code_offset - mapping->offset) + elf->code_size / 4 * 3);
	return module->witness_count != 0;
}

static void add_mapping(const struct maps_entry *mapping, void *arg)
{
	struct refresh *refresh = arg;
	struct module_table *next = refresh->next;
	struct module *module = &next->modules[next->count];
	const struct module *old = modules_search(refresh->old, mapping->start);
	size_t path_size = text_length(mapping->path) + 1;

	/* A mapping that changes while the list is read can show twice. */
	if (next->count == MODULES_MAX || path_size > sizeof(next->paths) - next->paths_used ||
	    (next->count && mapping->start < module[-1].end))
		return;
	if (old && old->start == mapping->start && old->end == mapping->end &&
	    old->offset == mapping->offset && old->inode == mapping->inode &&
	    module_is_loaded(old)) {
		*module = *old;
		refresh->unchanged++;
	} else if ((mapping->writable && !mapping->inode && !old &&
		    !holds(mapping, refresh->wanted)) ||
		   !describe(module, mapping)) {
		return;
	} else {
		module->since = next->generation;
		next->holds_unnumbered |=
			refresh->old->count && module->is_elf && !module->elf.build_id_size;
	}
	module->path = __builtin_memcpy(next->paths + next->paths_used, mapping->path, path_size);
	next->paths_used += path_size;
	next->count++;
}

static void fill_filters(struct module_table *table)
{
	__builtin_memset(table->granules, 0, sizeof(table->granules));
	__builtin_memset(table->pages, 0, sizeof(table->pages));
	for (size_t i = 0; i < table->count; i++) {
		uintptr_t first = table->modules[i].start, last = table->modules[i].end - 1;

		for (uintptr_t granule = first >> 20; granule <= last >> 20; granule++)
			table->granules[granule % MODULES_GRANULES] = 1;
		for (uintptr_t page = 0; page <= (last - first) / SYS_PAGE && page < MODULES_PAGES;
		     page++) {
			uint8_t *place = &table->pages[(first / SYS_PAGE + page) % MODULES_PAGES];

			*place = *place || i + 1 >= MODULES_SEVERAL ? MODULES_SEVERAL
								    : (uint8_t)(i + 1);
		}
	}
}

bool modules_refresh(uintptr_t wanted, void (*unloaded)(const struct module *))
{
	struct module_table *old = modules.current;
	struct module_table *next = old == modules.tables ? old + 1 : modules.tables;
	struct refresh refresh = { old, next, wanted, 0 };
	char buffer[SYS_PATH_MAX + 256];

	next->count = next->paths_used = 0;
	next->generation = old->generation + 1;
	next->holds_unnumbered = old->holds_unnumbered;
	if (!maps_visit_code(buffer, sizeof(buffer), add_mapping, &refresh) ||
	    !modules_search(next, (uintptr_t)modules_refresh))
		return false;
	if (refresh.unchanged == old->count && next->count == old->count)
		return true;
	for (const struct module *at = old->modules; at < old->modules + old->count; at++) {
		const struct module *now = modules_search(next, at->start);

		if (!now || now->since == next->generation)
			unloaded(at);
	}
	fill_filters(next);
	modules.current = next;
	return true;
}
