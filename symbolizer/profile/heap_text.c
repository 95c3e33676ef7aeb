#include "profile/heap_text.h"

#include <ctype.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "profile/heap_jemalloc.h"

#define MAGIC "heap profile:"
#define JEMALLOC_MAGIC "heap_v2/"
#define DEFAULT_INTERVAL 131072
#define WRAP ((int64_t)1 << 32)

bool heap_has_magic(struct bytes contents)
{
	contents = without_byte_order_mark(contents);
	return bytes_start_with(contents, MAGIC) || bytes_start_with(contents, JEMALLOC_MAGIC);
}

static struct heap_sampling sampling_of(const char *type, const int64_t totals[MAX_VALUES])
{
	const bool counts_freed = totals[HEAP_ALLOC_OBJECTS] != totals[HEAP_INUSE_OBJECTS] ||
				  totals[HEAP_ALLOC_SPACE] != totals[HEAP_INUSE_SPACE];
	const char *slash = strrchr(type, '/');
	const uint64_t given = slash ? strtoull(slash + 1, NULL, 10) : 0;

	/* tcmalloc writes this when sampling is off. */
	if (slash && !given && !totals[HEAP_ALLOC_OBJECTS])
		return (struct heap_sampling){ 0 };
	/* The oldest dumps have no type, and only the sampled ones lack the freed blocks. */
	if (*type ? !strstr(type, "heap") || starts_with(type, "heapprofile") : counts_freed)
		return (struct heap_sampling){ 0 };
	if (strstr(type, "_v2"))
		return (struct heap_sampling){ 2, given ? given : DEFAULT_INTERVAL };
	/* The first version gave twice the mean. Go's runtime still writes it so, but samples as
	 * the second does, and unlike tcmalloc it counts the freed blocks. */
	return (struct heap_sampling){ counts_freed ? 2 : 1,
				       given > 1 ? given / 2 : DEFAULT_INTERVAL };
}

static bool parse_gperftools_header(const char *at, struct heap_text *text)
{
	int64_t totals[MAX_VALUES];
	const char *type = heap_parse_values(at, totals);

	if (!type)
		return false;
	type += strspn(type, "@ \t");
	text->dialect = starts_with(type, "growth")          ? HEAP_GROWTH
			: starts_with(type, "fragmentation") ? HEAP_FRAGMENTATION
							     : HEAP_GPERFTOOLS;
	text->sampling = sampling_of(type, totals);
	return true;
}

static bool parse_jemalloc_header(const char *at, struct heap_text *text)
{
	char *end;

	text->dialect = HEAP_JEMALLOC;
	text->sampling = (struct heap_sampling){ 2, strtoull(at, &end, 10) };
	return isdigit((unsigned char)*at) && !*end;
}

static bool parse_header(const char *line, struct heap_text *text)
{
	for (line += strspn(line, " \t"); line && *line != '#'; line = line_after_prefix(line)) {
		if (starts_with(line, MAGIC))
			return parse_gperftools_header(line + strlen(MAGIC), text);
		if (starts_with(line, JEMALLOC_MAGIC))
			return parse_jemalloc_header(line + strlen(JEMALLOC_MAGIC), text);
	}
	return false;
}

bool heap_is_header(const char *line)
{
	/* The first test is for speed: it rules out a row. */
	return strchr(line, 'h') && parse_header(line, &(struct heap_text){ 0 });
}

static bool heads_maps(const char *line)
{
	return *line != '#' && strchr(line, 'M') &&
	       (strstr(line, "MAPPED_LIBRARIES:") || strstr(line, "--- Memory map:"));
}

bool heap_text_open(struct bytes contents, const struct file_contents *file, struct heap_text *text)
{
	struct line_reader lines = { .rest = contents, .file = file };
	const char *line = line_next_shown(&lines);

	*text = (struct heap_text){ .file = file, .rows.data = lines.rest.data, .lines = 1 };

	const bool has_header = line && parse_header(line, text);
	struct bytes *part = &text->rows;

	/* At a mean of one byte, every allocation is recorded. */
	if (text->sampling.interval <= 1)
		text->sampling = (struct heap_sampling){ 0 };
	while (has_header) {
		/* These are letters of a header and of the maps' heading, and of no row. */
		line_skip_without(&lines, 'h', 'M');
		line_skip_comments(&lines);
		text->lines = lines.number;

		const struct bytes rest = lines.rest;

		part->size = (size_t)(rest.data - part->data);
		if (!(line = line_next_shown(&lines)))
			break;
		if (heap_is_header(line)) {
			text->next = rest;
			break;
		}
		if (part == &text->rows && heads_maps(line)) {
			part = &text->maps;
			part->data = lines.rest.data;
		}
		/* A row that was cut short could still look like one, with a wrong address. */
		if (part == &text->rows && lines.unended) {
			text->is_cut = *line && *line != '#';
			text->lines++;
			break;
		}
	}
	line_reader_deinit(&lines);
	return has_header;
}

/* gperftools up to 2.10 counts allocations in a signed 32-bit number. Returns whether one had
 * wrapped. */
static bool unwrap(int64_t values[MAX_VALUES])
{
	int64_t *live = &values[HEAP_INUSE_OBJECTS];
	bool wrapped = false;

	for (size_t i = HEAP_ALLOC_OBJECTS; i <= HEAP_ALLOC_SPACE; i++) {
		if (values[i] < 0 && values[i] >= INT32_MIN) {
			values[i] += WRAP;
			wrapped = true;
		}
	}
	if (*live < 0 && *live >= INT32_MIN && values[HEAP_INUSE_SPACE] >= *live + WRAP) {
		*live += WRAP;
		wrapped = true;
	}
	/* With HEAP_PROFILE_MMAP, each piece of a region that is unmapped counts as a free. */
	if (*live < 0 && values[HEAP_INUSE_SPACE] >= 0)
		*live = 0;
	return wrapped;
}

static bool parse_row(const char *line, struct heap_row *row)
{
	const char *first_stack = strstr(line, "@ 0x");

	/* What comes before the figures may be a log's prefix, but not the start of another row. */
	for (; line && (!first_stack || line < first_stack); line = line_after_prefix(line)) {
		const char *stack = heap_parse_values(line, row->values);

		if (stack)
			return heap_parse_stack(stack, &row->pcs);
	}
	return false;
}

static void gperftools_rows(const struct heap_text *text, struct heap_sink *sink)
{
	struct line_reader lines = { .rest = text->rows, .file = text->file };
	struct heap_row row = { .thread_name = "" };

	for (const char *line; (line = line_next_shown(&lines));) {
		line += strspn(line, " \t");
		if (!*line || *line == '#')
			continue;

		const bool parsed = parse_row(line, &row);

		sink->wrapped += parsed && unwrap(row.values);
		if (!parsed || row.values[HEAP_ALLOC_OBJECTS] < 0 ||
		    row.values[HEAP_ALLOC_SPACE] < 0) {
			heap_sink_skip(sink, lines.number);
			continue;
		}
		heap_unsample(text->sampling, row.values);
		sink->take(sink->arg, &row);
	}
	RELEASE(row.pcs);
	line_reader_deinit(&lines);
}

void heap_text_rows(const struct heap_text *text, struct heap_sink *sink)
{
	if (text->dialect == HEAP_JEMALLOC)
		heap_jemalloc_rows(text->rows, text->sampling, sink);
	else
		gperftools_rows(text, sink);
}

void heap_text_remark(const struct heap_text *text, const struct heap_sink *sink, const char *path,
		      size_t line, struct notices *notices)
{
	if (text->dialect == HEAP_GROWTH)
		notice(notices,
		       "%s: this is a growth profile. It shows where tcmalloc took more memory "
		       "from "
		       "the system, and not what is in use",
		       path);
	if (text->dialect == HEAP_FRAGMENTATION)
		notice(notices,
		       "%s: this is a fragmentation profile. It shows the free memory that "
		       "allocations keep tcmalloc from reusing, and not what is in use",
		       path);
	if (sink->damaged)
		notice_damage(notices,
			      "%s: %zu damaged rows were skipped, first on line %zu. The rest is "
			      "reported",
			      path, sink->damaged, line + sink->first_damaged);
	if (sink->wrapped)
		notice(notices,
		       "%s: the counts of %zu rows had wrapped at 32 bits, and were corrected. A "
		       "count that passed 2^32 is still short by a multiple of that",
		       path, sink->wrapped);
	if (text->is_cut)
		notice_damage(
			notices,
			"%s: the file is cut short inside line %zu. Its intact rows are reported",
			path, line + text->lines - 1);
}
