#include "profile/maps.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/arch.h"
#include "base/text.h"

#define MAX_LINE 8192

struct maps {
	struct pool *pool;
	VECTOR(struct mapping) list;
	const char *build;         /* What `$build` stands for in paths. */
	struct mapping identified; /* From the last line that gave a build id. */
};

/* START-END PERMISSIONS PATH (@OFFSET) BUILD-ID, which Go pprof reads and the agent writes. */
static bool parse_identified(struct maps *maps, const char *line)
{
	char hex[2 * JOURNAL_MAX_BUILD_ID + 1];
	uint8_t id[JOURNAL_MAX_BUILD_ID];
	uint64_t start;

	/* NOLINTNEXTLINE(cert-err34-c): a number that overflows matches no mapping. */
	if (sscanf(line, "%" SCNx64 "-%*x %*4s %*s (@%*x) %128[0-9a-f]", &start, hex) != 2)
		return false;

	size_t size = hex_parse(hex, id, sizeof(id));

	maps->identified.start = start;
	maps->identified.build_id = (struct bytes){ pool_intern_bytes(maps->pool, id, size), size };
	return true;
}

static void add_line(struct maps *maps, struct mapping mapping, bool executable)
{
	struct mapping *last = maps->list.count ? &maps->list.at[maps->list.count - 1] : NULL;
	bool same_file =
		last && *mapping.path && last->path == mapping.path && last->inode == mapping.inode;

	if (same_file && executable && last->end == mapping.start &&
	    last->offset + (last->end - last->start) == mapping.offset) {
		last->end = mapping.end;
	} else if (same_file && !executable && mapping.offset >= last->offset) {
		last->file_end = mapping.end;
	} else if (executable && maps->list.count <= MAX_MAPPINGS) {
		if (maps->identified.start == mapping.start)
			mapping.build_id = maps->identified.build_id;
		*PUSH(maps->list) = mapping;
	}
}

static void parse_line(struct maps *maps, const char *line)
{
	struct mapping mapping = { 0 };
	char permissions[5];
	int path_at = 0;

	line += strspn(line, " \t");
	if (starts_with(line, "build="))
		maps->build = pool_intern(maps->pool, line + strlen("build="));
	if (!isxdigit((unsigned char)*line) || parse_identified(maps, line))
		return;
	/* NOLINTNEXTLINE(cert-err34-c): a number that overflows matches no address. */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*x:%*x %" SCNu64 " %n",
		   &mapping.start, &mapping.end, permissions, &mapping.offset, &mapping.inode,
		   &path_at) != 5 ||
	    !path_at || mapping.start >= mapping.end)
		return;
	line += path_at;
	mapping.path =
		maps->build && starts_with(line, "$build")
			? pool_format(maps->pool, "%s%s", maps->build, line + strlen("$build"))
			: pool_intern(maps->pool, line);
	add_line(maps, mapping, strchr(permissions, 'x'));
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
	size_t size = text.size ? strnlen((const char *)text.data, text.size) : 0;
	char line[MAX_LINE];

	for (size_t at = 0; at < size;) {
		const uint8_t *end = memchr(text.data + at, '\n', size - at);
		size_t length = end ? (size_t)(end - text.data) - at : size - at;

		if (length < sizeof(line)) {
			memcpy(line, text.data + at, length);
			line[length - (length && line[length - 1] == '\r')] = '\0';
			parse_line(&maps, line);
		}
		at += length + 1;
	}
	mark_program(&maps, program);
	EACH (mapping, maps.list)
		space_load(space, profile, *mapping);

	uint16_t machine = guess_machine(&maps);

	RELEASE(maps.list);
	return machine;
}
