#include "addr2line/files.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "elf/stubs.h"
#include "module/demangle.h"
#include "sysroot/candidates.h"

#define AMBIGUOUS UINT64_MAX
#define SMALLEST_PAGE ((uint64_t)4096)

/* `machine` is 0 for any. */
static struct elf_file *open_first(string_list paths, uint16_t machine)
{
	struct error err;

	EACH (path, paths) {
		struct elf_file *file = elf_file_open(*path, &err);

		if (file && (!machine || file->machine == machine))
			return file;
		elf_file_close(file);
	}
	return NULL;
}

/* Whether some file among `paths` is for another processor than `machine`. */
static bool has_other_machine(string_list paths, uint16_t machine)
{
	bool found = false;
	struct error err;

	EACH (path, paths) {
		struct elf_file *file = elf_file_open(*path, &err);

		found |= file && file->machine != machine;
		elf_file_close(file);
	}
	return found;
}

/* That of the file given with -e, once it is open. Otherwise 0. */
static uint16_t known_machine(const struct files *files)
{
	EACH (opened, files->list)
		if (files->executable && (*opened)->module &&
		    strcmp((*opened)->name, files->executable) == 0)
			return module_file((*opened)->module)->machine;
	return 0;
}

/* A sysroot may hold a library for several processors, and systemd gives only its name. */
static struct elf_file *find_by_name(struct files *files, const char *name, struct error *err)
{
	const uint16_t machine = known_machine(files);
	string_list paths = { 0 };

	candidates_exact(files->search, name, &paths);

	struct elf_file *file = open_first(paths, machine);

	if (file && !machine && has_other_machine(paths, file->machine)) {
		fail(err, "files of that name are there for several processors. Give the program "
			  "with -e");
		elf_file_close(file);
		file = NULL;
	}
	RELEASE(paths);
	return file;
}

/* With no build id to verify a file with, the name must match exactly, and a path from the
 * board never means the host's own file. */
static struct elf_file *find_file(struct files *files, const char *name, struct error *err)
{
	struct search *search = files->search;
	string_list paths = { 0 };

	EACH (root, search->roots)
		if (*name == '/')
			*PUSH(paths) = root_resolve(root, name, &search->pool);

	struct elf_file *file = open_first(paths, 0);

	RELEASE(paths);
	fail(err, "not found. Give a file of that name with -e, or its directory with --sysroot or "
		  "--lib-prefix");
	if (file)
		return file;
	return name == files->executable ? elf_file_open(name, err)
					 : find_by_name(files, name, err);
}

static struct module *open_module(struct files *files, const char *name)
{
	struct error err;
	struct module_files located = { .binary = find_file(files, name, &err) };

	if (located.binary && located.binary->type == ET_REL) {
		fail(&err, "it is an object file that has not been linked");
		module_files_deinit(&located);
		located.binary = NULL;
	}
	if (!located.binary) {
		notice(files->notices, "%s: %s", name, err.text);
		return NULL;
	}
	locate_debug_file(files->search, name, &located, files->notices);
	return module_open(located, files->search, files->notices);
}

static struct module *open_verified(struct files *files, const char *name, struct bytes build_id)
{
	const struct evidence evidence = { .path = name, .build_id = build_id };
	struct search *search = files->search;
	struct module_files located;

	/* The id finds the file given with -e under any name. */
	search->program = files->executable;
	locate_module(search, &evidence, &located, files->notices);
	search->program = NULL;
	if (located.binary || located.debug)
		return module_open(located, search, files->notices);
	if (located.refused)
		notice(files->notices,
		       "%s: no names: %s is another build. Give the one with build id %s", name,
		       located.refused, hex_of(&search->pool, build_id));
	else
		notice(files->notices,
		       "%s: not found. Give the file with build id %s with -e, or its directory "
		       "with "
		       "--sysroot or --lib-prefix",
		       name, hex_of(&search->pool, build_id));
	module_files_deinit(&located);
	return NULL;
}

static bool is_executable(const struct files *files, const char *name)
{
	const char *own = files->executable ? path_name(files->executable) : NULL;

	return own && starts_with(own, name) &&
	       (!own[strlen(name)] || strcmp(own + strlen(name), ".debug") == 0);
}

struct opened_file *files_open(struct files *files, const char *name, struct bytes build_id)
{
	/* The program has another path on the board. */
	if (name != files->executable && is_executable(files, path_name(name)))
		name = files->executable;
	EACH (opened, files->list)
		if (strcmp((*opened)->name, name) == 0 &&
		    bytes_equal((*opened)->build_id, build_id))
			return *opened;

	struct opened_file *opened = allocate(1, sizeof(*opened));

	*opened =
		(struct opened_file){ .name = pool_intern(&files->search->pool, name),
				      .build_id = build_id,
				      .module = build_id.size ? open_verified(files, name, build_id)
							      : open_module(files, name) };
	*PUSH(files->list) = opened;
	return opened;
}

/* A name that stands for two addresses is ambiguous, and finds neither. */
static void add_name(struct opened_file *opened, const char *name, uint64_t address)
{
	bool is_new;
	union map_value *slot =
		map_insert(&opened->by_name, hash_bytes(name, strcspn(name, "@")), 0, &is_new);

	slot->number = is_new || slot->number == address ? address : AMBIGUOUS;
}

static bool find_symbol(struct opened_file *opened, const char *name, uint64_t *address)
{
	if (!opened->by_name.count && module_binary(opened->module)) {
		struct symbols all = { 0 };

		module_list_aliases(opened->module, &all);
		EACH (symbol, all.list)
			add_name(opened, symbol->name, symbol->start | symbol->thumb);
		symbols_deinit(&all);
	}

	const union map_value *found =
		map_find(&opened->by_name, hash_bytes(name, strlen(name)), 0);

	*address = found ? found->number : AMBIGUOUS;
	return *address != AMBIGUOUS;
}

static uint64_t hash_of(struct readable_name name)
{
	return hash_bytes(name.brief, strlen(name.brief));
}

static void index_functions(struct opened_file *opened, struct pool *pool)
{
	struct symbols all = { 0 };

	module_list_aliases(opened->module, &all);
	EACH (symbol, all.list) {
		const uint64_t hash = hash_of(demangle(symbol->name, false, pool));
		bool is_new;
		union map_value *start = map_insert(&opened->by_function, hash, 0, &is_new);

		start->number =
			is_new || start->number == symbol->start ? symbol->start : AMBIGUOUS;
		map_slot(&opened->by_function, hash, 1)->number = symbol->start + symbol->size;
	}
	symbols_deinit(&all);
}

bool files_find_function(struct opened_file *opened, const char *name, struct span *span)
{
	struct pool pool = { 0 };

	if (!opened->by_function.count)
		index_functions(opened, &pool);

	const uint64_t hash = hash_of(demangle_applies(name) ? demangle(name, false, &pool)
							     : demangle_text(name, false, &pool));

	*span = (struct span){ map_get(&opened->by_function, hash, 0).number,
			       map_get(&opened->by_function, hash, 1).number };
	pool_deinit(&pool);
	return span->start < span->end && elf_code_span(module_file(opened->module), span->end - 1);
}

static bool has_file_name(const struct files *files, const char *name)
{
	return strchr(name, '/') || strstr(name, ".so") || is_executable(files, name);
}

bool files_follows_call(const struct opened_file *opened, uint64_t vaddr)
{
	const struct elf_file *file = module_file(opened->module);

	return !file->has_code || elf_follows_call(file, vaddr);
}

/* The link-time address of the file's first byte. It is 0 unless the file cannot be moved. */
static uint64_t first_vaddr(const struct elf_file *file)
{
	const struct segment *first = elf_segment(file, PT_LOAD);

	return first ? first->vaddr & -SMALLEST_PAGE : 0;
}

static bool is_marked_build(struct files *files, const struct elf_file *file, const char *mark)
{
	if (!mark || !file->build_id.size ||
	    starts_with(hex_of(&files->search->pool, file->build_id), mark))
		return true;
	notice(files->notices,
	       "%s: its build id does not start with %s, so addresses with that mark are not "
	       "named. "
	       "Give that build, or leave out the mark",
	       file->path, mark);
	return false;
}

struct opened_file *files_resolve(struct files *files, const struct address_query *query,
				  uint64_t *vaddr)
{
	/* Our own reports name code as libfoo.so+0x1234. */
	bool names_file = !query->module && query->symbol && has_file_name(files, query->symbol);
	const char *name = names_file      ? query->symbol
			   : query->module ? query->module
					   : files->executable;
	uint64_t start = 0;

	*vaddr = query->kind == QUERY_NOTHING ? 0 : query->offset;
	if (query->kind == QUERY_NOTHING || query->kind == QUERY_RUN_TIME)
		return NULL;
	/* A log's other lines look like symbols, and must not cause a complaint about a.out. */
	if (!name && query->symbol && access("a.out", F_OK) != 0)
		return NULL;

	struct opened_file *opened =
		files_open(files, name ? name : (files->executable = "a.out"), query->build_id);

	if (!opened->module)
		return NULL;

	const struct elf_file *file = module_file(opened->module);

	if (!is_marked_build(files, file, query->build_mark))
		return NULL;
	if (query->kind == QUERY_FROM_START)
		start = first_vaddr(file);
	if (query->symbol && !names_file && !find_symbol(opened, query->symbol, &start)) {
		*vaddr = 0;
		return NULL;
	}
	/* glibc counts from a symbol's value, with its Thumb bit. */
	*vaddr += query->is_from_backtrace ? start : code_address(file->arch, start);
	/* A backtrace also holds the crashing instruction, which is no return address. */
	if (query->is_from_backtrace && files_follows_call(opened, *vaddr))
		*vaddr = code_address(file->arch, *vaddr) - 1;
	return opened;
}

void files_init(struct files *files, struct search *search, struct notices *notices)
{
	*files = (struct files){ .search = search, .notices = notices };
}

void files_deinit(struct files *files)
{
	EACH (each, files->list) {
		if ((*each)->module)
			module_close((*each)->module);
		RELEASE((*each)->pending);
		map_deinit(&(*each)->by_name);
		map_deinit(&(*each)->by_function);
		free(*each);
	}
	RELEASE(files->list);
}
