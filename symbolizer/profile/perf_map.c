#include "profile/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/lines.h"

#define BLANKS " \t"

struct entry {
	uint64_t start, size;
	struct bytes name;
};

static bool read_number(const char **at, uint64_t *number)
{
	char *end;

	if (!isxdigit((unsigned char)**at))
		return false;
	errno = 0;
	*number = strtoull(*at, &end, 16);
	*at = end + strspn(end, BLANKS);
	return !errno && *at != end;
}

static bool read_entry(const char *line, struct entry *entry)
{
	if (!read_number(&line, &entry->start) || !read_number(&line, &entry->size))
		return false;

	size_t length = strlen(line);

	while (length && strchr(BLANKS, line[length - 1]))
		length--;
	entry->name = (struct bytes){ (const uint8_t *)line, MIN(length, PERF_MAP_LONGEST_NAME) };
	return length && entry->start + entry->size >= entry->start;
}

static void put_first(struct perf_map_query *query, const char *name)
{
	size_t at = 0;

	while (at < PERF_MAP_NAMES - 1 && query->names[at] != name)
		at++;
	query->has_more |= query->names[at] && query->names[at] != name;
	memmove(query->names + 1, query->names, at * sizeof(name));
	query->names[0] = name;
}

/* Returns how many queries the entry covers. */
static size_t apply(const struct entry *entry, perf_map_queries queries, struct pool *pool)
{
	const size_t first = entry->start ? RANK(queries, entry->start - 1) : 0;
	const size_t end = entry->size ? RANK(queries, entry->start + entry->size - 1) : first;
	const char *name =
		first < end ? pool_intern_bytes(pool, entry->name.data, entry->name.size) : NULL;

	for (size_t i = first; i < end; i++)
		put_first(&queries.at[i], name);
	return end - first;
}

struct perf_map_facts perf_map_answer(struct bytes text, unsigned thumb_bit,
				      perf_map_queries queries, struct pool *pool)
{
	struct perf_map_facts facts = { 0 };
	struct line_reader reader;
	uint64_t matches = 0;

	line_reader_init(&reader, text);
	for (const uint8_t *from = text.data; !facts.is_too_tangled; from = reader.rest.data) {
		const char *line = line_next(&reader);
		struct entry entry;

		if (!line)
			break;
		line += strspn(line, BLANKS);

		/* After a power cut, zeros may stand for the rest of a line. */
		const bool has_zeros = memchr(from, 0, (size_t)(reader.rest.data - from));

		if (has_zeros || !read_entry(line, &entry)) {
			if ((has_zeros || *line) && !facts.bad_lines++)
				facts.first_bad_line = reader.number;
			continue;
		}
		entry.start &= ~(uint64_t)thumb_bit;

		const size_t covered = apply(&entry, queries, pool);

		facts.used_unended_line = reader.unended && covered;
		facts.is_too_tangled = (matches += covered) > PERF_MAP_MAX_MATCHES;
	}
	EACH (query, queries)
		if (facts.is_too_tangled)
			*query = (struct perf_map_query){ .pc = query->pc };
	line_reader_deinit(&reader);
	return facts;
}

const char *perf_map_name(const struct perf_map_query *query, struct pool *pool)
{
	const char *others = query->names[1];

	if (!others)
		return query->names[0];
	for (size_t i = 2; i < PERF_MAP_NAMES && query->names[i]; i++)
		others = pool_format(pool, "%s or %s", others, query->names[i]);
	return pool_intern(pool, pool_format(pool, "%s [or %s%s]", query->names[0], others,
					     query->has_more ? " or others" : ""));
}
