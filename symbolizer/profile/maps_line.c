#include "profile/maps_line.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "shared/format.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define SHORTEST_BUILD_ID 8 /* In digits. */

static bool take_hex(const char **at, uint64_t *number)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, (char **)at, 16);
	return true;
}

static bool take_blanks(const char **at)
{
	const size_t count = strspn(*at, BLANKS);

	*at += count;
	return count;
}

static bool take_permissions(const char **at, struct maps_line *parsed)
{
	const size_t length = strspn(*at, "-rwxps");
	const bool found = (length == 3 || length == 4) && isblank((unsigned char)(*at)[length]);

	parsed->is_executable = !found || memchr(*at, 'x', length);
	*at += found ? length : 0;
	take_blanks(at);
	return found;
}

static bool parse_proc(const char *at, struct pool *pool, struct maps_line *parsed)
{
	uint64_t offset, inode;
	int path_at = 0;

	/* NOLINTNEXTLINE(cert-err34-c): a number that overflows matches no file. */
	if (sscanf(at, "%" SCNx64 " %*x:%*x %" SCNu64 " %n", &offset, &inode, &path_at) != 2 ||
	    !path_at)
		return false;
	parsed->offset = offset;
	parsed->inode = inode;
	parsed->has_offset = true;
	parsed->path = pool_intern(pool, at + path_at);
	return true;
}

/* A path may hold spaces, so the optional fields are taken from the end. */
static bool parse_brief(const char *at, struct pool *pool, struct maps_line *parsed)
{
	const char *end = at + strlen(at), *last = strrchr(at, ' '), *offset = strstr(at, " (@");
	uint8_t id[JOURNAL_MAX_BUILD_ID];

	/* This is a line of /proc/PID/maps that was cut short. */
	if (at + strspn(at, HEX_DIGITS ": ") == end)
		return false;
	if (last && end - last > SHORTEST_BUILD_ID &&
	    last + 1 + strspn(last + 1, HEX_DIGITS) == end) {
		const size_t size = hex_parse(last + 1, id, sizeof(id));

		parsed->build_id = (struct bytes){ pool_intern_bytes(pool, id, size), size };
		end = last;
	}
	if (offset) {
		char *after;

		parsed->offset = strtoull(offset + strlen(" (@"), &after, 16);
		parsed->has_offset = true;
		if (*after != ')')
			return false;
		end = offset;
	}
	while (end > at && isblank((unsigned char)end[-1]))
		end--;
	parsed->is_brief = true;
	parsed->path = pool_intern_bytes(pool, at, (size_t)(end - at));
	return true;
}

static bool parse_bare(const char *at, struct pool *pool, struct maps_line *parsed)
{
	const char *const line = at;

	*parsed = (struct maps_line){ 0 };
	if (!take_hex(&at, &parsed->start))
		return false;

	const bool has_dash = *at == '-', is_long = at - line >= 8 || starts_with(line, "0x");

	at += has_dash;
	take_blanks(&at);
	if (!take_hex(&at, &parsed->end) || parsed->start >= parsed->end)
		return false;
	at += *at == ':';
	if (!take_blanks(&at))
		return false;

	const bool has_permissions = take_permissions(&at, parsed);

	/* Dates and pairs of numbers start many a line that is no mapping. */
	if (!has_permissions &&
	    !(has_dash && (is_long || !((parsed->start | parsed->end) & 0xfff))))
		return false;
	return parse_proc(at, pool, parsed) || parse_brief(at, pool, parsed);
}

bool maps_line_parse(const char *line, struct pool *pool, struct maps_line *parsed)
{
	for (take_blanks(&line); line && *line != '#'; line = line_after_prefix(line))
		if (parse_bare(line, pool, parsed))
			return true;
	return false;
}
