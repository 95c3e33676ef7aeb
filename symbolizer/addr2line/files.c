#include "addr2line/files.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "elf/stubs.h"
#include "sysroot/candidates.h"

#define AMBIGUOUS UINT64_MAX

static struct elf_file *open_first(string_list paths)
{
	struct elf_file *file = NULL;
	struct error err;

	EACH (path, paths)
		if (!file)
			file = elf_file_open(*path, &err);
	return file;
}

/* A log has no build ids to verify a file with. So the name must match exactly, and a path from the
 * board never means the host's own file. */
static struct elf_file *find_file(struct files *files, const char *name, struct error *err)
{
	struct search *search = files->search;
	string_list paths = { 0 };

	EACH (root, search->roots)
		if (*name == '/')
			*PUSH(paths) = root_resolve(root, name, &search->pool);

	struct elf_file *file = open_first(paths);

	fail(err, "not found. Give a file of that name with -e, or its directory with --sysroot or "
		  "--lib-prefix");
	paths.count = 0;
	if (!file && name == files->executable) {
		file = elf_file_open(name, err);
	} else if (!file) {
		candidates_exact(search, name, &paths);
		file = open_first(paths);
	}
	RELEASE(paths);
	return file;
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

static bool is_executable(const struct files *files, const char *name)
{
	const char *own = files->executable ? path_name(files->executable) : NULL;

	return own && starts_with(own, name) &&
	       (!own[strlen(name)] || strcmp(own + strlen(name), ".debug") == 0);
}

struct opened_file *files_open(struct files *files, const char *name)
{
	/* The program has another path on the board. */
	if (is_executable(files, path_name(name)))
		name = files->executable;
	EACH (opened, files->list)
		if (strcmp((*opened)->name, name) == 0)
			return *opened;

	struct opened_file *opened = allocate(1, sizeof(*opened));

	*opened = (struct opened_file){ .name = pool_intern(&files->search->pool, name),
					.module = open_module(files, name) };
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
	if (!opened->by_name.count) {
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

static bool has_file_name(const struct files *files, const char *name)
{
	return strchr(name, '/') || strstr(name, ".so") || is_executable(files, name);
}

/* Tells a return address from the crashing instruction, which a backtrace also holds. */
static bool follows_call(const struct elf_file *file, uint64_t vaddr)
{
	return !file->has_code || elf_follows_call(file, vaddr);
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

	*vaddr = query->offset;
	/* A log's other lines look like symbols, and must not cause a complaint about a.out. */
	if (!name && query->symbol && access("a.out", F_OK) != 0)
		return NULL;

	struct opened_file *opened = files_open(files, name ? name : (files->executable = "a.out"));

	if (!opened->module)
		return NULL;

	const struct elf_file *file = module_binary(opened->module);

	if (query->symbol && !names_file && !find_symbol(opened, query->symbol, &start)) {
		*vaddr = 0;
		return NULL;
	}
	/* glibc counts from a symbol's value, with its Thumb bit. */
	*vaddr += query->is_from_backtrace ? start : code_address(file->arch, start);
	if (query->is_from_backtrace && follows_call(file, *vaddr))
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
		free(*each);
	}
	RELEASE(files->list);
}
