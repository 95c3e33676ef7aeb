#include "coredump/link_map.h"

#include <string.h>

#include "coredump/identify.h"

#define MOST_LIBRARIES 8192
/* The loader's data lies within this distance of its start. */
#define LOADER_SIZE (4u << 20)
#define SMALLEST_PAGE 4096

static const char *string_at(const struct core *core, uint64_t address)
{
	struct cursor in = core_cursor(core, address);

	in.bytes.size = MIN(in.bytes.size, CORE_MAX_PATH);
	return cursor_string(&in);
}

/* The start of a struct link_map, which glibc, musl and uClibc have in common. */
struct link {
	uint64_t bias, name, dynamic, next, previous;
};

static bool read_link(const struct core *core, uint64_t address, struct link *link)
{
	struct cursor in = core_cursor(core, address);

	link->bias = cursor_unsigned(&in, core->word_size);
	link->name = cursor_unsigned(&in, core->word_size);
	link->dynamic = cursor_unsigned(&in, core->word_size);
	link->next = cursor_unsigned(&in, core->word_size);
	link->previous = cursor_unsigned(&in, core->word_size);
	return !in.bad;
}

/* A struct r_debug has a version, the list, a function of the loader, a state, and the loader's
 * address. Returns the list, or 0 if `in` is at something else. */
static uint64_t list_in_debug(const struct core *core, struct cursor in, uint64_t loader)
{
	uint64_t words[5];
	struct link first;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = cursor_unsigned(&in, core->word_size);
	return (uint32_t)words[0] - 1 < 2 && words[2] - loader < LOADER_SIZE &&
			       words[4] == loader && read_link(core, words[1], &first) &&
			       !first.previous
		       ? words[1]
		       : 0;
}

/* The program's DT_DEBUG points to it, but such a core lacks the headers that lead there. */
static uint64_t find_list(const struct core *core, uint64_t loader)
{
	EACH (segment, core->segments) {
		struct cursor in = { .bytes = segment->contents };

		if (segment->start - loader >= LOADER_SIZE || !(segment->flags & PF_W))
			continue;
		in.bytes.size = MIN(in.bytes.size, LOADER_SIZE - (size_t)(segment->start - loader));
		for (uint64_t list; cursor_remaining(&in); cursor_bytes(&in, core->word_size))
			if ((list = list_in_debug(core, in, loader)))
				return list;
	}
	return 0;
}

/* `base` is where the file's start is mapped. With no headers to go by, the code is taken to lie
 * where GNU ld puts it, and a file in which it does not is refused for its layout. */
static void name(const struct core *core, struct module_record *module, const char *path,
		 uint64_t base)
{
	module->path = (struct wire_bytes){ (const uint8_t *)path, strlen(path) };
	module->image = (struct wire_bytes){ 0 };
	if (core_identify(core, base, module))
		return;
	module->offset = module->start - base;
	module->flags |= MODULE_IS_UNREAD_FILE;
}

/* A library's code is the first that follows its start, and lies before its data. */
static void name_library(const struct core *core, const struct link *link, const char *path,
			 core_module_list *modules)
{
	const size_t rank = link->bias ? RANK(*modules, link->bias - 1) : modules->count;
	struct module_record *module = rank < modules->count ? &modules->at[rank] : NULL;

	if (module && module->start < link->dynamic && !(module->flags & MODULE_IS_PROGRAM) &&
	    module->start != core_auxiliary(core, AT_SYSINFO_EHDR) && *path)
		name(core, module, path, link->bias);
}

/* The loader's name lies in the program's first page, which such a core need not have. */
static const char *loader_of(const char *program, struct pool *pool)
{
	struct error ignored;
	struct elf_file *file = program ? elf_file_open(program, &ignored) : NULL;
	const struct segment *segment = file ? elf_segment(file, PT_INTERP) : NULL;
	struct cursor in = segment ? elf_cursor_at(file, segment->vaddr) : (struct cursor){ 0 };

	in.bytes.size = MIN(in.bytes.size, CORE_MAX_PATH);

	const char *path = pool_intern(pool, cursor_string(&in));

	if (file)
		elf_file_close(file);
	return path;
}

static void name_program(const struct core *core, struct module_record *module)
{
	const char *path = string_at(core, core_auxiliary(core, AT_EXECFN));
	const uint64_t base = core_auxiliary(core, AT_PHDR) & ~(uint64_t)(SMALLEST_PAGE - 1);

	if (base && base <= module->start)
		name(core, module, *path ? path : core->process.name, base);
}

void link_map_name_modules(const struct core *core, const char *program, struct pool *pool,
			   core_module_list *modules)
{
	const uint64_t loader = core_auxiliary(core, AT_BASE);
	uint64_t at = loader ? find_list(core, loader) : 0, previous = 0;
	struct link link;

	EACH (module, *modules)
		if (module->flags & MODULE_IS_PROGRAM)
			name_program(core, module);
	for (size_t count = 0; count < MOST_LIBRARIES && at && read_link(core, at, &link) &&
			       link.previous == previous;
	     count++, previous = at, at = link.next) {
		const char *path = string_at(core, link.name);

		name_library(core, &link,
			     !*path && link.bias == loader ? loader_of(program, pool) : path,
			     modules);
	}
}
