#include "core/modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/personality.h>
#include <sys/auxv.h>

#include "core/copied_code.h"
#include "core/text.h"

#define FIRST_CAPACITY 64
#define PATH_BYTES_EACH 96
/* With this many modules or more, a refresh for one address stops reading at the first unchanged
 * module above that address. */
#define LONG_LIST 256

/* No table is ever freed, as a handler may still be reading it. */
static struct {
	_Atomic(struct module_table *) current;
	struct module_table *spare;
	bool all_is_executable;
	struct peek peek;
	uintptr_t program_entry, loader;
} modules;

struct refresh {
	struct module_table *old, *next;
	uintptr_t wanted;
	size_t unchanged, in_doubt;
	size_t missing; /* How much more capacity would have held them all. */
};

/* The files that are built for size share these copies. */
extern inline unsigned modules_page_entry(const struct module_table *table, uintptr_t address);
extern inline struct module *modules_find(struct module_table *table, uintptr_t address);

void modules_init(void)
{
	modules.program_entry = getauxval(AT_ENTRY);
	modules.loader = getauxval(AT_BASE);
}

static size_t path_room(size_t capacity)
{
	return capacity * PATH_BYTES_EACH + SYS_PATH_MAX;
}

size_t modules_size(size_t capacity)
{
	return sizeof(struct module_table) + capacity * sizeof(struct module) + path_room(capacity);
}

static struct module_table *make_table(size_t capacity)
{
	struct module_table *table = sys_allocate(modules_size(capacity));

	if (table)
		table->capacity = capacity;
	return table;
}

bool modules_all_is_executable(void)
{
	return modules.all_is_executable;
}

long modules_open(void)
{
	char text[16];
	const char *at = text;

	if (sys_read_text(SYS_CWD, "/proc/self/personality", text, sizeof(text)))
		modules.all_is_executable = text_parse(&at, 16) & READ_IMPLIES_EXEC;
	if (!modules.current)
		modules.current = make_table(FIRST_CAPACITY);
	if (!modules.current)
		return -ENOMEM;
	modules.current->count = 0;
	modules.current->lacks_build_id = false;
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

/* The file's first page may be still mapped, or may have been copied too: into this mapping, or
 * into the module below. */
static bool is_copy(struct module *module, const struct maps_entry *mapping,
		    const struct module *below, char path[SYS_PATH_MAX])
{
	const uintptr_t headers[] = { below && below->is_elf ? below->elf.header : 0,
				      modules.all_is_executable ? 0 : mapping->header_below,
				      mapping->inode ? 0 : mapping->start };

	/* The kernel names its own code in brackets, and the program's memory "[anon:NAME]". */
	if (*mapping->path == '[' && mapping->path[1] != 'a')
		return false;
	for (size_t i = 0; i < sizeof(headers) / sizeof(*headers); i++)
		if (copied_code_identify(&modules.peek, mapping, headers[i], &module->elf, path))
			return true;
	return false;
}

/* False if the mapping holds no code. `below` is the module before it, or null. For a copy, it
 * stores the original's path. */
static bool describe(struct module *module, const struct maps_entry *mapping,
		     const struct module *below, char path[SYS_PATH_MAX])
{
	struct loaded_elf *elf = &module->elf;

	*module = (struct module){ .start = mapping->start,
				   .end = mapping->end,
				   .offset = mapping->offset,
				   .inode = mapping->inode };

	enum loaded_elf_kind kind = loaded_elf_read(&modules.peek, mapping, elf);

	module->is_copy = kind == LOADED_ELF_NONE && is_copy(module, mapping, below, path);
	module->is_elf = kind == LOADED_ELF_CODE || module->is_copy;
	if (!module->is_elf) {
		*elf = (struct loaded_elf){ 0 };
		return kind == LOADED_ELF_NONE &&
		       (!mapping->inode || !mapping->header || sys_readable(mapping->header));
	}

	/* The code may be split over several mappings. */
	const uintptr_t code = mapping->start + (elf->code_offset - elf->offset);

	module->offset = elf->offset;
	module->is_program = modules.program_entry - code < elf->code_size;
	if (!peek_read(&modules.peek, elf->build_id, module->build_id, elf->build_id_size))
		return false;
	/* The loader stays, and so does libc, on which the agent depends. Nearly every stack has
	 * words in both, so this spares each sample two system calls. */
	if (module->is_program || elf->header == modules.loader ||
	    (uintptr_t)getauxval - code < elf->code_size)
		return true;
	if (elf->build_id_size >= sizeof(uint32_t)) {
		add_witness(module, elf->build_id);
		return module->witness_count &&
		       __builtin_memcmp(&module->witnesses->value, module->build_id, 4) == 0;
	}
	add_witness(module, elf->header + offsetof(ElfW(Ehdr), e_shoff));
	add_witness(module, code + elf->code_size / 4 * 3);
	return module->witness_count != 0;
}

/* This reads the file, since the mapping may be a device. A file that cannot be read counts as
 * ELF. */
static bool is_elf_file(const char *path)
{
	char magic[SELFMAG + 1];

	return !sys_read_text(SYS_CWD, path, magic, sizeof(magic)) || text_equal(magic, ELFMAG);
}

/* Whether a mapping is likely to be code, and safe to read, though no sample has been in it yet. */
static bool seems_code(const struct maps_entry *mapping, const struct module *old)
{
	if (mapping->shared)
		return false;
	if (mapping->inode)
		return !modules.all_is_executable ||
		       (maps_is_memory(mapping) && is_elf_file(mapping->path));
	if (mapping->writable)
		return old && !old->inode;
	return !modules.all_is_executable || *mapping->path == '[';
}

/* No path in the list of mappings has a line feed. */
static size_t size_of_path(const char *path)
{
	return (size_t)(text_line_end(path) - path) + 1;
}

/* The new table's next entry, which `commit` then adds. Null if there is no room. */
static struct module *next_entry(struct refresh *refresh, const char *path)
{
	struct module_table *next = refresh->next;
	size_t path_size = size_of_path(path);

	if (next->count < next->capacity &&
	    path_size <= path_room(next->capacity) - next->paths_used)
		return &next->modules[next->count];
	refresh->missing += 1 + path_size / PATH_BYTES_EACH;
	return NULL;
}

static void commit(struct module_table *table, const char *path)
{
	char *copy = (char *)(table->modules + table->capacity) + table->paths_used;
	size_t path_size = size_of_path(path);

	table->modules[table->count++].path = __builtin_memcpy(copy, path, path_size);
	table->paths_used += path_size;
}

static void keep_rest(struct refresh *refresh, const struct module *from)
{
	for (; from < refresh->old->modules + refresh->old->count; from++) {
		struct module *module = next_entry(refresh, from->path);

		if (module) {
			*module = *from;
			commit(refresh->next, from->path);
			refresh->unchanged++;
		}
	}
}

static bool is_same(const struct module *module, const struct maps_entry *mapping)
{
	return module && module->start == mapping->start && module->end == mapping->end &&
	       (module->is_copy || module->offset == mapping->offset) &&
	       module->inode == mapping->inode && module_is_loaded(module);
}

static bool add_mapping(const struct maps_entry *mapping, void *arg)
{
	struct refresh *refresh = arg;
	struct module_table *next = refresh->next;
	const struct module *old = modules_search(refresh->old, mapping->start);
	const bool same = is_same(old, mapping);

	/* A mapping that changes while the list is read can show twice. */
	if ((next->count && mapping->start < next->modules[next->count - 1].end) ||
	    (!same && !holds(mapping, refresh->wanted) && !seems_code(mapping, old)))
		return true;

	const struct module *below = next->count ? &next->modules[next->count - 1] : NULL;
	char original[SYS_PATH_MAX];
	struct module found;

	if (!same && !describe(&found, mapping, below, original))
		return true;

	const struct module *source = same ? old : &found;
	const char *path = !source->is_copy ? mapping->path : same ? old->path : original;
	struct module *module = next_entry(refresh, path);

	if (!module)
		return true;
	*module = *source;
	if (same) {
		refresh->unchanged++;
	} else {
		module->since = next->generation;
		refresh->in_doubt += module->is_in_doubt = module->witness_count;
		next->lacks_build_id |=
			refresh->old->count && module->is_elf && !module->elf.build_id_size;
	}
	commit(next, path);
	if (!same || !refresh->wanted || mapping->start <= refresh->wanted ||
	    refresh->old->count < LONG_LIST)
		return true;
	keep_rest(refresh, old + 1);
	return false;
}

static bool confirm_mapping(const struct maps_entry *mapping, void *arg)
{
	struct refresh *refresh = arg;
	struct module *module = modules_search(refresh->next, mapping->start);

	if (module && module->is_in_doubt && is_same(module, mapping)) {
		module->is_in_doubt = false;
		refresh->in_doubt--;
	}
	return refresh->in_doubt;
}

/* A new library's path comes from the list, and the rest from memory a moment later. If another has
 * taken its address in between, the entry mixes the two. A second reading shows that. */
static void drop_replaced(struct refresh *refresh, char *buffer, size_t size)
{
	struct module_table *next = refresh->next;
	size_t kept = 0;

	maps_visit(buffer, size, MAPS_CODE, confirm_mapping, refresh);
	for (size_t i = 0; i < next->count; i++)
		if (!next->modules[i].is_in_doubt)
			next->modules[kept++] = next->modules[i];
	next->count = kept;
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
			uint8_t *entry = &table->pages[(first / SYS_PAGE + page) % MODULES_PAGES];

			*entry = *entry || i + 1 >= MODULES_SEVERAL ? MODULES_SEVERAL
								    : (uint8_t)(i + 1);
		}
	}
}

/* Fills the spare table, and makes it larger if need be. */
static long read_table(struct refresh *refresh)
{
	const struct module_table *old = refresh->old;
	char buffer[SYS_PATH_MAX + 256];

	for (size_t capacity = old->capacity;;) {
		struct module_table *next = modules.spare;

		if (!next || next->capacity < capacity)
			next = make_table(capacity);
		if (!next)
			return refresh->next ? 0 : -ENOMEM;
		refresh->next = modules.spare = next;
		refresh->unchanged = refresh->in_doubt = refresh->missing = 0;
		next->count = next->paths_used = 0;
		next->generation = old->generation + 1;
		next->lacks_build_id = old->lacks_build_id;

		long result = maps_visit(buffer, sizeof(buffer), MAPS_CODE, add_mapping, refresh);

		if (refresh->in_doubt)
			drop_replaced(refresh, buffer, sizeof(buffer));
		next->is_full = refresh->missing;
		if (result || !refresh->missing || next->capacity == MODULES_MAX)
			return result;
		capacity = 2 * (next->capacity + refresh->missing);
		capacity = capacity < MODULES_MAX ? capacity : MODULES_MAX;
	}
}

long modules_refresh(uintptr_t wanted, void (*unloaded)(const struct module *))
{
	struct refresh refresh = { .old = modules.current, .wanted = wanted };
	long result = read_table(&refresh);
	struct module_table *old = refresh.old, *next = refresh.next;

	if (result)
		return result;
	/* If the agent's own code is missing, the list was cut short. */
	if (!next->is_full && !modules_search(next, (uintptr_t)modules_refresh))
		return -EIO;
	if (refresh.unchanged == old->count && next->count == old->count &&
	    next->is_full == old->is_full)
		return 0;
	for (const struct module *at = old->modules; at < old->modules + old->count; at++) {
		const struct module *now = modules_search(next, at->start);

		if (!now || now->since == next->generation)
			unloaded(at);
	}
	fill_filters(next);
	modules.current = next;
	modules.spare = old;
	return 0;
}
