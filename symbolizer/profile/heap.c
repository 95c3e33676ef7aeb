#include "profile/heap.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "profile/journal.h"
#include "profile/maps.h"

#define MAGIC "heap profile:"
#define SUFFIX ".heap"
#define DEFAULT_INTERVAL 131072

struct dump {
	const struct reading *reading;
	const char *path;
	struct bytes rows, maps;
	struct heap_sampling sampling;
	struct space space;
};

bool heap_has_magic(struct bytes contents)
{
	contents = without_byte_order_mark(contents);
	return contents.size >= strlen(MAGIC) && memcmp(contents.data, MAGIC, strlen(MAGIC)) == 0;
}

/* Returns what follows the four figures, or null. */
static const char *parse_values(const char *at, int64_t values[MAX_VALUES])
{
	static const size_t order[] = { HEAP_INUSE_OBJECTS, HEAP_INUSE_SPACE, HEAP_ALLOC_OBJECTS,
					HEAP_ALLOC_SPACE };

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		char *end;

		values[order[i]] = strtoll(at, &end, 10);
		if (end == at || values[order[i]] < 0)
			return NULL;
		at = end + strspn(end, " \t");
		if (*at++ != ":[:]"[i])
			return NULL;
	}
	return at + strspn(at, " \t");
}

bool heap_parse_header(const char *line, struct heap_sampling *sampling)
{
	int64_t totals[MAX_VALUES];
	const char *kind =
		starts_with(line, MAGIC) ? parse_values(line + strlen(MAGIC), totals) : NULL;

	*sampling = (struct heap_sampling){ 0 };
	if (!kind)
		return false;
	kind += strspn(kind, "@ \t");
	if (!starts_with(kind, "heap") || starts_with(kind, "heapprofile"))
		return true;

	const char *slash = strchr(kind, '/');

	sampling->version = strstr(kind, "_v2") ? 2 : 1;
	/* The first version gave twice the mean. */
	sampling->interval = slash ? strtoull(slash + 1, NULL, 10) / (3 - sampling->version) : 0;
	sampling->interval = sampling->interval ? sampling->interval : DEFAULT_INTERVAL;
	return true;
}

bool heap_parse_row(const char *line, struct heap_sampling sampling, struct heap_row *row)
{
	const char *at = parse_values(line, row->values);
	char *end;

	row->pcs.count = 0;
	if (!at || *at++ != '@')
		return false;
	for (uint64_t pc = strtoull(at, &end, 16); end != at; pc = strtoull(at, &end, 16)) {
		*PUSH(row->pcs) = pc;
		at = end;
	}
	heap_unsample(sampling, row->values);
	return !at[strspn(at, " \t")];
}

static bool split(struct dump *dump, struct bytes contents)
{
	struct line_reader lines = { .rest = contents };
	bool has_header = heap_parse_header(line_next(&lines), &dump->sampling);

	dump->rows = lines.rest;
	for (const char *line; has_header && (line = line_next(&lines));) {
		if (starts_with(line, "MAPPED_LIBRARIES:") ||
		    starts_with(line, "--- Memory map:")) {
			dump->maps = lines.rest;
			break;
		}
		/* A row that was cut short could still look like one, with a wrong address. */
		if (lines.unended)
			break;
		dump->rows.size = (size_t)(lines.rest.data - dump->rows.data);
	}
	if (lines.number == 1 || (lines.number == 2 && (lines.unended || dump->maps.data)))
		dump->rows.size = 0;
	RELEASE(lines.buffer);
	return has_header;
}

/*
 * gperftools' dumps do not say which run they are from, but their file names do: PREFIX.0001.heap.
 * The program's load address tells apart the runs that share a prefix.
 */
static void identify_run(struct dump *dump, struct recording *recording)
{
	struct profile *profile = dump->reading->profile;
	const char *name = path_name(dump->path), *suffix = strstr(name, SUFFIX);
	const char *digits = suffix;
	uint64_t start = 0;

	while (digits && digits > name && isdigit((unsigned char)digits[-1]))
		digits--;
	EACH (placed, dump->space.list)
		if (profile->mappings.at[placed->mapping].is_program)
			start = placed->start;
	if (digits == suffix) {
		recording->heap.run = pool_intern(&profile->pool, dump->path);
		return;
	}
	recording->heap.number = strtoull(digits, NULL, 10);
	recording->heap.run = pool_format(&profile->pool, "%.*s%" PRIx64,
					  (int)(digits - dump->path), dump->path, start);
}

static void collect_evidence(struct dump *dump, struct recording *recording)
{
	struct line_reader lines = { .rest = dump->rows };
	struct heap_row row = { 0 };
	struct map seen = { 0 };

	EACH (placed, dump->space.list)
		if (placed->start > UINT32_MAX)
			recording->word_size = 8;
	for (const char *line; (line = line_next(&lines));)
		if (heap_parse_row(line, dump->sampling, &row))
			EACH (pc, row.pcs)
				space_note_evidence(&dump->space, dump->reading->profile, &seen,
						    *pc, true);
	map_deinit(&seen);
	RELEASE(row.pcs);
	RELEASE(lines.buffer);
}

static void take_rows(struct dump *dump, const struct recording *recording)
{
	struct raw_sample sample = { .recording = recording,
				     .space = &dump->space,
				     .thread = profile_thread(dump->reading->profile, 0, 0, "") };
	struct line_reader lines = { .rest = dump->rows };
	struct heap_row row = { 0 };
	size_t bad = 0, first_bad = 0;

	for (const char *line; (line = line_next(&lines));) {
		line += strspn(line, " \t");
		if (!*line || *line == '#')
			continue;
		if (!heap_parse_row(line, dump->sampling, &row)) {
			first_bad = bad++ ? first_bad : lines.number + 1;
			continue;
		}
		memcpy(sample.values, row.values, sizeof(sample.values));
		sample.pcs = row.pcs.at;
		sample.depth = row.pcs.count;
		dump->reading->take(dump->reading->arg, &sample);
	}
	if (bad)
		notice(dump->reading->notices,
		       "%s: %zu damaged rows were skipped, first on line %zu. The rest is reported",
		       dump->path, bad, first_bad);
	RELEASE(row.pcs);
	RELEASE(lines.buffer);
}

/* Even if our dump is cut short before its journal, the build ids among its maps identify it. */
static bool is_ours(const struct dump *dump)
{
	static const char sign[] = " (@";

	return journal_is_wrapped_in(dump->maps) ||
	       (dump->maps.size && memmem(dump->maps.data, dump->maps.size, sign, strlen(sign)));
}

/* Our dumps hold each row twice. Only the journal, which comes last, has the whole stacks. */
static bool read_journal(const struct dump *dump)
{
	struct journal_summary summary = { 0 };
	const struct journal_source source =
		journal_source_in_lines(dump->maps, dump->reading->file);
	struct error err = { "" };
	bool read = journal_is_whole(source) &&
		    journal_read(dump->reading, dump->path, source, &kind_heap, &summary, &err);

	if (summary.is_refused)
		notice(dump->reading->notices, "%s. Only its rows for pprof are reported",
		       err.text);
	else if (is_ours(dump) && !read)
		notice(dump->reading->notices,
		       "%s: the file is cut short or damaged, so only its rows for pprof are "
		       "reported. Copy it again",
		       dump->path);
	map_deinit(&summary.leaves);
	return read;
}

bool heap_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err)
{
	struct profile *profile = reading->profile;
	struct dump dump = { .reading = reading, .path = path };

	if (!split(&dump, contents))
		return fail(err, "%s: the heap dump is cut short or damaged inside its first line",
			    path);
	if (read_journal(&dump))
		return true;

	struct recording *recording = PUSH(profile->recordings);

	*recording = (struct recording){ .path = pool_intern(&profile->pool, path),
					 .is_cut_copy = is_ours(&dump),
					 .word_size = 4,
					 .heap.sample_interval = dump.sampling.interval };
	dump.space = space_of(profile, recording);
	recording->machine = maps_read(profile, dump.maps, reading->program, &dump.space);
	if (!dump.space.list.count)
		notice(reading->notices,
		       "%s: the list of libraries at its end is missing, so nothing can be named. "
		       "Its intact rows are reported",
		       path);
	identify_run(&dump, recording);
	collect_evidence(&dump, recording);
	take_rows(&dump, recording);
	space_deinit(&dump.space);
	return true;
}
