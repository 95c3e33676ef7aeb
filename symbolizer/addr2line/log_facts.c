#include "addr2line/log_facts.h"

#include <inttypes.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "profile/maps_line.h"
#include "shared/format.h"

#define BLANKS " \t"

static void add_region(struct log_facts *facts, struct log_region region)
{
	region.crash = facts->crashes;
	EACH (known, facts->regions)
		if (known->crash == region.crash && known->start == region.start &&
		    known->end == region.end && known->offset == region.offset &&
		    known->path == region.path)
			return;
	if (facts->regions.count < MAX_LOG_REGIONS)
		*PUSH(facts->regions) = region;
	else
		facts->regions.at[facts->next_dropped++ % MAX_LOG_REGIONS] = region;
}

/* A row of gdb's `info proc mappings` is START END SIZE OFFSET [PERMISSIONS] PATH, and one of `info
 * sharedlibrary` is START END Yes|No [(*)] PATH. */
static bool parse_gdb_row(const char *line, struct pool *pool, struct log_region *region)
{
	const char *path = strchr(line, '/');
	uint64_t size;
	char word[5] = "";

	/* NOLINTBEGIN(cert-err34-c): a number that overflows matches no address. */
	if (!path || sscanf(line, " 0x%" SCNx64 " 0x%" SCNx64 " %4s", &region->start, &region->end,
			    word) != 3)
		return false;
	region->path = pool_intern(pool, path);
	region->starts_at_text = strcmp(word, "Yes") == 0 || strcmp(word, "No") == 0;
	*word = '\0';
	return region->starts_at_text ||
	       (sscanf(line, " %*x %*x 0x%" SCNx64 " 0x%" SCNx64 " %4[-rwxps]", &size,
		       &region->offset, word) >= 2 &&
		size == region->end - region->start && (!*word || strchr(word, 'x')));
	/* NOLINTEND(cert-err34-c) */
}

static void read_mapping(struct log_facts *facts, const char *line, struct pool *pool)
{
	struct log_region region = { 0 };
	struct maps_line mapped;

	if (maps_line_parse(line, pool, &mapped)) {
		const size_t size =
			strlen(mapped.path) -
			(ends_with(mapped.path, " (deleted)") ? strlen(" (deleted)") : 0);

		if (mapped.is_executable && mapped.has_offset && *mapped.path == '/')
			add_region(facts, (struct log_region){ .start = mapped.start,
							       .end = mapped.end,
							       .offset = mapped.offset,
							       .path = pool_intern_bytes(
								       pool, mapped.path, size) });
		return;
	}
	for (; line; line = line_after_prefix(line)) {
		if (parse_gdb_row(line, pool, &region)) {
			add_region(facts, region);
			return;
		}
	}
}

static uint64_t key_of(const char *module)
{
	return hash_bytes(path_name(module), strlen(path_name(module)));
}

/* systemd's versions write "Found module NAME with build-id: HEX", "Module NAME with build-id HEX"
 * and "Module NAME from PACKAGE, build-id=HEX".
 */
static void read_build_id(struct log_facts *facts, const char *line, struct pool *pool)
{
	const char *word = strcasestr(line, "module "),
		   *mark = word ? strstr(word, "build-id") : NULL;

	if (!mark)
		return;

	const char *name = word + strlen("module "), *hex = mark + strlen("build-id");
	struct bytes *id = pool_allocate(pool, sizeof(*id));
	uint8_t bytes[JOURNAL_MAX_BUILD_ID];

	id->size = hex_parse(hex + strspn(hex, ":= "), bytes, sizeof(bytes));
	id->data = pool_intern_bytes(pool, bytes, id->size);
	map_slot(&facts->build_ids, key_of(pool_intern_bytes(pool, name, strcspn(name, " ,"))), 0)
		->pointer = id;
}

static bool announces_crash(const char *line)
{
	static const char *const signs[] = { "*** Aborted at ",   " received at time=",
					     " received signal ", " terminated with signal ",
					     " dumped core.",     " Comm: ",
					     "*** *** ***",       "= Backtrace: =" };

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (strstr(line, signs[i]))
			return true;
	return false;
}

void log_facts_read(struct log_facts *facts, const char *line, struct pool *pool)
{
	const char *command = strstr(line, " Comm: ");

	if (announces_crash(line)) {
		facts->crashes++;
		map_deinit(&facts->build_ids);
	}
	if (command) {
		command += strlen(" Comm: ");
		facts->command = pool_intern_bytes(pool, command, strcspn(command, BLANKS));
	}
	read_mapping(facts, line, pool);
	read_build_id(facts, line, pool);
}

struct bytes log_facts_build_id(const struct log_facts *facts, const char *module)
{
	const struct bytes *id = map_get(&facts->build_ids, key_of(module), 0).pointer;

	return id ? *id : (struct bytes){ 0 };
}

void log_facts_deinit(struct log_facts *facts)
{
	RELEASE(facts->regions);
	map_deinit(&facts->build_ids);
}
