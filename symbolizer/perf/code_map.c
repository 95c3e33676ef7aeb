#include "perf/code_map.h"

#include <string.h>

#include "base/text.h"

bool perf_path_is_file(const char *path)
{
	static const char *const others[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV",
					      "/memfd:" };

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (starts_with(path, others[i]))
			return false;
	return *path == '/';
}

/* The first file of an exec is the program, unless the loader itself was run. A process that was
 * there before the recording lists its files by address instead. */
static bool is_program(const char *path, bool is_exec)
{
	const char *name = path_name(path);
	const bool is_library =
		ends_with(name, ".so") || strstr(name, ".so.") || strstr(name, ".so ");

	return perf_path_is_file(path) && (!is_library || (is_exec && !starts_with(name, "ld")));
}

static bool continues(const struct perf_code *first, const struct perf_code *second)
{
	return first->path == second->path && first->inode == second->inode &&
	       first->build_id.data == second->build_id.data &&
	       (!*first->path || first->offset - first->start == second->offset - second->start);
}

/* The part of `code` from `start` to `end`. */
static struct perf_code part_of(struct perf_code code, uint64_t start, uint64_t end)
{
	code.offset += *code.path ? start - code.start : 0;
	code.start = start;
	code.end = end;
	code.is_loaded = false;
	return code;
}

/* Puts `count` mappings in the place of those from `from` up to `to`. */
static void splice(struct perf_code_map *map, size_t from, size_t to, const struct perf_code *parts,
		   size_t count)
{
	const size_t after = map->list.count - to;

	for (size_t i = to - from; i < count; i++)
		(void)PUSH(map->list);
	memmove(map->list.at + from + count, map->list.at + to, after * sizeof(*parts));
	memcpy(map->list.at + from, parts, count * sizeof(*parts));
	map->list.count = from + count + after;
	map->has_changed = true;
}

bool perf_code_map_add(struct perf_code_map *map, struct perf_code code, bool is_exec)
{
	const struct perf_code *list = map->list.at;
	size_t from = RANK(map->list, code.start), to = RANK(map->list, code.end - 1), count = 0;
	struct perf_code parts[3];

	from -= from && list[from - 1].end > code.start;
	/* The kernel tells of a mapping again whenever the protection of a part of it changes. */
	if (to == from + 1 && continues(&list[from], &code) && list[from].start <= code.start &&
	    code.end <= list[from].end)
		return true;
	if (from < to && list[from].start < code.start)
		parts[count++] = part_of(list[from], list[from].start, code.start);
	parts[count++] = code;
	if (from < to && list[to - 1].end > code.end)
		parts[count++] = part_of(list[to - 1], code.end, list[to - 1].end);
	splice(map, from, to, parts, count);
	if (!map->program && is_program(code.path, is_exec))
		map->program = code.path;
	map->has_kernel_pages |=
		strcmp(code.path, "[vdso]") == 0 || strcmp(code.path, "[sigpage]") == 0;
	return map->list.count <= MAX_MAPPINGS;
}

struct perf_code_map perf_code_map_copy(const struct perf_code_map *map)
{
	struct perf_code_map copy = { .program = map->program, .has_changed = true };

	EACH (code, map->list)
		*PUSH(copy.list) = part_of(*code, code->start, code->end);
	return copy;
}

bool perf_code_map_has(const struct perf_code_map *map, uint64_t address)
{
	const size_t rank = RANK(map->list, address);

	return rank && address < map->list.at[rank - 1].end;
}

uint64_t perf_code_map_top(const struct perf_code_map *map)
{
	return map->list.count ? map->list.at[map->list.count - 1].end - 1 : 0;
}

void perf_code_map_load(struct perf_code_map *map, struct space *space, struct profile *profile,
			struct bytes vdso)
{
	if (!map->has_changed)
		return;
	EACH (code, map->list) {
		if (code->is_loaded)
			continue;

		const bool is_file = perf_path_is_file(code->path);
		const bool is_vdso = strcmp(code->path, "[vdso]") == 0;

		space_load(space, profile,
			   (struct mapping){ .start = code->start,
					     .end = code->end,
					     .offset = is_file ? code->offset : 0,
					     .path = code->path,
					     .is_region = !is_file,
					     .is_program = code->path == map->program,
					     .inode = code->inode,
					     .build_id =
						     is_file ? code->build_id : (struct bytes){ 0 },
					     .image = is_vdso ? vdso : (struct bytes){ 0 } });
		code->is_loaded = true;
	}
	map->has_changed = false;
}
