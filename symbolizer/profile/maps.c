#include "profile/maps.h"

#include <ctype.h>
#include <string.h>

#include "base/arch.h"
#include "base/lines.h"
#include "base/text.h"
#include "profile/maps_line.h"

#define MAX_LINE 8192
#define MAX_LINES (1 << 20)
#define BLANKS " \t"

struct maps {
	struct pool *pool;
	struct map variables; /* From the hash of a name to what `$name` stands for in paths. */
	VECTOR(struct maps_line) lines;
	VECTOR(struct mapping) list;
	struct maps_line header; /* The first line of the last file. */
	bool has_doubled_line;
};

static size_t name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

/* NAME=VALUE, such as build=/home/me/out. */
static void parse_assignment(struct maps *maps, const char *line)
{
	for (; line; line = line_after_prefix(line)) {
		const size_t length = name_length(line);
		const char *sign = line + length + strspn(line + length, BLANKS);

		if (!length || *sign != '=')
			continue;
		map_slot(&maps->variables, hash_bytes(line, length), 0)->pointer =
			(void *)pool_intern(maps->pool, sign + 1 + strspn(sign + 1, BLANKS));
		return;
	}
}

static const char *expand(struct maps *maps, const char *path)
{
	char out[MAX_LINE];
	size_t size = 0;

	while (*path && size < sizeof(out)) {
		const size_t length = *path == '$' ? name_length(path + 1) : 0;
		const char *value =
			length ? map_get(&maps->variables, hash_bytes(path + 1, length), 0).pointer
			       : NULL;
		const size_t added = value ? strnlen(value, sizeof(out) - size) : 1;

		memcpy(out + size, value ? value : path, added);
		size += added;
		path += value ? length + 1 : 1;
	}
	return pool_intern_bytes(maps->pool, out, size);
}

static void parse_line(struct maps *maps, const char *text)
{
	struct maps_line line,
		*last = maps->lines.count ? &maps->lines.at[maps->lines.count - 1] : NULL;

	if (!maps_line_parse(text, maps->pool, &line)) {
		parse_assignment(maps, text);
		return;
	}
	line.path = expand(maps, line.path);
	/* Our agents give a mapping twice, as only the brief form has room for a build id. */
	if (last && last->is_brief && !line.is_brief && last->start == line.start) {
		line.build_id = last->build_id;
		maps->has_doubled_line = true;
		*last = line;
	} else {
		*PUSH(maps->lines) = line;
	}
}

static void parse_lines(struct maps *maps, struct bytes text)
{
	struct line_reader lines = {
		.rest = { text.data, text.size ? strnlen((const char *)text.data, text.size) : 0 }
	};

	for (const char *line; maps->lines.count < MAX_LINES && (line = line_next_shown(&lines));) {
		line += strspn(line, BLANKS);
		if (*line != '#' && strlen(line) < MAX_LINE)
			parse_line(maps, line);
	}
	line_reader_deinit(&lines);
	map_deinit(&maps->variables);
}

static bool is_anonymous(const struct maps_line *line)
{
	return !*line->path || starts_with(line->path, "/anon_hugepage");
}

static bool is_file(const struct maps_line *line)
{
	return !is_anonymous(line) && *line->path != '[';
}

/* Code that a program has copied to huge pages has lost its path. It is known by its place inside
 * the range that the loader reserved for a file, where nothing else can be. */
static void restore_copied_code(struct maps *maps, struct maps_line *line)
{
	const struct maps_line *next = line + 1, *before = line > maps->lines.at ? line - 1 : NULL;
	const uint64_t size = line->end - line->start;

	if (!line->is_executable || !is_anonymous(line) || !is_file(next))
		return;
	if (next->is_executable && next->start == line->end && next->offset >= size)
		line->offset = next->offset - size;
	else if (before && before->path == next->path && before->end == line->start &&
		 next->offset > before->offset &&
		 (before->is_executable ||
		  next->offset - before->offset == next->start - before->start))
		line->offset = before->offset + (line->start - before->start);
	else
		return;
	line->path = next->path;
	line->inode = next->inode;
}

/* lld links code at an address other than its offset. That of a file which can be loaded anywhere
 * is its distance from the file's first mapping. */
static void infer_vaddr(const struct maps_line *header, struct mapping *code)
{
	const uint64_t lowest_movable = 0x400000, largest_page = 0x10000;
	const uint64_t shift = code->start - code->offset - header->start;

	code->has_vaddr = header->path == code->path && header->start >= lowest_movable && shift &&
			  shift <= largest_page;
	code->vaddr = code->has_vaddr ? code->start - header->start : 0;
}

static void add_line(struct maps *maps, const struct maps_line *line)
{
	struct mapping *last = maps->list.count ? &maps->list.at[maps->list.count - 1] : NULL;
	bool same_file =
		last && *line->path && last->path == line->path && last->inode == line->inode;

	if (!line->offset && maps->header.path != line->path)
		maps->header = *line;
	if (same_file && line->is_executable && last->end == line->start &&
	    (!line->has_offset || last->offset + (last->end - last->start) == line->offset)) {
		last->end = line->end;
		last->build_id = last->build_id.size ? last->build_id : line->build_id;
	} else if (same_file && !line->is_executable && line->offset >= last->offset) {
		last->file_end = line->is_brief ? 0 : line->end;
	} else if (line->is_executable && maps->list.count <= MAX_MAPPINGS) {
		*PUSH(maps->list) = (struct mapping){ .start = line->start,
						      .end = line->end,
						      .offset = line->offset,
						      .inode = line->inode,
						      .path = line->path,
						      .build_id = line->build_id };
		infer_vaddr(&maps->header, &maps->list.at[maps->list.count - 1]);
	}
}

static void mark_program(struct maps *maps, const char *program)
{
	struct mapping *found = NULL;

	EACH (mapping, maps->list) {
		const char *name = path_name(mapping->path);

		if (program && strcmp(name, path_name(program)) == 0) {
			found = mapping;
			break;
		}
		if (!found && *name && *name != '[' && !ends_with(name, ".so") &&
		    !strstr(name, ".so.") && !strstr(name, ".so "))
			found = mapping;
	}
	if (found)
		found->is_program = true;
}

static uint16_t guess_machine(const struct maps *maps)
{
	uint16_t machine = 0;

	EACH (mapping, maps->list)
		machine = machine ? machine : arch_machine_by_path(mapping->path);
	return machine;
}

uint16_t maps_read(struct profile *profile, struct bytes text, const char *program,
		   struct space *space)
{
	struct maps maps = { .pool = &profile->pool };

	parse_lines(&maps, text);
	for (size_t i = 0; i + 1 < maps.lines.count; i++)
		restore_copied_code(&maps, &maps.lines.at[i]);
	EACH (line, maps.lines)
		add_line(&maps, line);
	mark_program(&maps, program);
	EACH (mapping, maps.list)
		space_load(space, profile, *mapping);

	uint16_t machine = guess_machine(&maps);

	RELEASE(maps.lines);
	RELEASE(maps.list);
	return machine;
}

void maps_add_program(struct profile *profile, struct mapping program, struct space *space)
{
	EACH (placed, space->list)
		if (profile->mappings.at[placed->mapping].is_program ||
		    (placed->start < program.end && program.start < placed->end))
			return;
	if (program.path)
		space_load(space, profile, program);
}

bool maps_are_ours(struct bytes text)
{
	struct pool pool = { 0 };
	struct maps maps = { .pool = &pool };

	parse_lines(&maps, text);
	RELEASE(maps.lines);
	pool_deinit(&pool);
	return maps.has_doubled_line;
}
