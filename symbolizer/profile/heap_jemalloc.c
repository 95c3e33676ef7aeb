#include "profile/heap_jemalloc.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"

#define ALL_THREADS UINT64_MAX

struct share {
	uint64_t thread;
	int64_t values[MAX_VALUES];
};

struct parser {
	struct heap_sampling sampling;
	struct heap_sink *sink;
	enum {
		IN_SUMMARY, /* Before the first stack, where the threads are named. */
		AFTER_STACK,
		AFTER_TOTAL,
		AFTER_DAMAGE, /* Whose figures come next is not known until the next stack. */
	} state;
	struct heap_row total;
	VECTOR(struct share) shares;
	struct map names;
	struct pool pool;
};

static const char *name_of(struct parser *parser, uint64_t thread)
{
	const char *name = map_get(&parser->names, thread, 0).pointer;

	return name ? name : pool_format(&parser->pool, "t%" PRIu64, thread);
}

/* The estimate depends on a row's mean size, so the threads' estimates do not add up to the
 * stack's. That one has more samples behind it, and is divided in the ratio of theirs. */
static void apportion(struct parser *parser, size_t type)
{
	const int64_t total = parser->total.values[type];
	double sum = 0, so_far = 0;
	int64_t given = 0;

	EACH (share, parser->shares)
		sum += (double)share->values[type];
	EACH (share, parser->shares) {
		so_far += (double)share->values[type];

		const int64_t due =
			so_far < sum ? (int64_t)((double)total * (so_far / sum)) : total;

		share->values[type] = due - given;
		given = due;
	}
}

static void end_stack(struct parser *parser)
{
	struct heap_row row = parser->total;

	row.thread_name = "";
	if (parser->state == AFTER_TOTAL && !parser->shares.count)
		parser->sink->take(parser->sink->arg, &row);
	for (size_t type = 0; type < MAX_VALUES; type++)
		apportion(parser, type);
	EACH (share, parser->shares) {
		memcpy(row.values, share->values, sizeof(row.values));
		row.thread = share->thread;
		row.thread_name = name_of(parser, share->thread);
		parser->sink->take(parser->sink->arg, &row);
	}
	parser->shares.count = 0;
}

/* tN: LIVE: BYTES [ALL: BYTES] NAME, where N is * for all threads. Returns the name, or null. */
static const char *parse_share(const char *line, struct share *share)
{
	char *end = (char *)line + 2;

	if (*line != 't' || (line[1] != '*' && !isdigit((unsigned char)line[1])))
		return NULL;
	share->thread = line[1] == '*' ? ALL_THREADS : strtoull(line + 1, &end, 10);

	const char *name = *end == ':' ? heap_parse_values(end + 1, share->values) : NULL;

	for (size_t i = 0; name && i < MAX_VALUES; i++)
		if (share->values[i] < 0)
			return NULL;
	return name;
}

static bool read_share(struct parser *parser, struct share share, const char *name)
{
	heap_unsample(parser->sampling, share.values);
	if (parser->state == IN_SUMMARY) {
		map_slot(&parser->names, share.thread, 0)->pointer =
			*name ? (void *)pool_intern(&parser->pool, name) : NULL;
	} else if (parser->state == AFTER_STACK && share.thread == ALL_THREADS) {
		memcpy(parser->total.values, share.values, sizeof(share.values));
		parser->state = AFTER_TOTAL;
	} else if (parser->state == AFTER_TOTAL && share.thread != ALL_THREADS) {
		*PUSH(parser->shares) = share;
	} else {
		return parser->state == AFTER_DAMAGE;
	}
	return true;
}

/* Returns false if the line is damaged. */
static bool read_line(struct parser *parser, const char *line)
{
	struct share share;

	/* Some builds add records about fragmentation, which jeprof ignores too. */
	if (!*line || *line == '#' || starts_with(line, "f: ") || starts_with(line, "frag_util: "))
		return true;
	for (; line; line = line_after_prefix(line)) {
		const char *name = parse_share(line, &share);

		if (name)
			return read_share(parser, share, name);
		if (*line != '@')
			continue;
		end_stack(parser);
		parser->state = AFTER_STACK;
		return heap_parse_stack(line, &parser->total.pcs);
	}
	return false;
}

void heap_jemalloc_rows(struct bytes text, struct heap_sampling sampling, struct heap_sink *sink)
{
	struct parser parser = { .sampling = sampling, .sink = sink };
	struct line_reader lines = { .rest = text };

	for (const char *line; (line = line_next_shown(&lines));) {
		if (read_line(&parser, line + strspn(line, " \t")))
			continue;
		heap_sink_skip(sink, lines.number);
		/* The line may have been one thread's, which the others must not be charged for. */
		parser.shares.count = 0;
		end_stack(&parser);
		parser.state = AFTER_DAMAGE;
	}
	end_stack(&parser);
	line_reader_deinit(&lines);
	RELEASE(parser.total.pcs);
	RELEASE(parser.shares);
	map_deinit(&parser.names);
	pool_deinit(&parser.pool);
}
