#include "profile/read.h"

#include <string.h>

#include "base/compression.h"
#include "base/lines.h"
#include "base/text.h"
#include "coredump/convert.h"
#include "perf/perf.h"
#include "profile/foreign.h"
#include "profile/gperftools.h"
#include "profile/heap.h"
#include "profile/journal.h"
#include "profile/proto.h"
#include "profile/raw.h"

#define TELLING_ZEROS 32
#define MAX_PREAMBLE (64 << 10)
#define WORTH_UNPACKING                                                                            \
	((size_t)8 << 20) /* Of a file that may be anything, just to tell what it is. */
#define WARNING "%warn"

static size_t zeros_at_end(struct bytes contents)
{
	size_t count = 0;

	while (count < contents.size && !contents.data[contents.size - 1 - count])
		count++;
	return count;
}

/* A finished file holds each sample twice. The journal has the stacks, but comes last, so in a
 * file that was cut short only gperftools' records have all of the leaves. */
static bool read_finished(const struct reading *reading, const char *path, struct bytes contents,
			  struct gperftools_file *file, struct error *err)
{
	struct journal_summary summary = { 0 };
	/* Records that a copy in text mode has changed do not end where the text begins. */
	const struct bytes lines =
		journal_lines_in(journal_is_wrapped_in(file->text) ? file->text : contents);
	const struct journal_source source = journal_source_in_lines(lines, reading->file);
	struct reading with_list = *reading;
	struct error why;

	if (lines.size && lines.data > file->text.data && journal_is_wrapped_in(file->text))
		with_list.all_modules =
			(struct bytes){ file->text.data, (size_t)(lines.data - file->text.data) };

	bool read = lines.size && journal_read(&with_list, path, source, &kind_cpu, &summary, &why);

	if (summary.is_refused)
		return fail(err, "%s", why.text);
	if (!read && gperftools_has_crlf(contents, file))
		return fail(err,
			    "%s: this is a profile whose line ends were changed; copy it again in "
			    "binary mode",
			    path);
	if (file->is_ours && (!read || !summary.ended || summary.damaged))
		notice_damage(
			reading->notices,
			"%s: the file is cut short or damaged, so some samples have no callers. "
			"Copy it again",
			path);
	if (read && summary.ended && !summary.damaged)
		return true;

	struct map leaves = { 0 };

	if (read)
		journal_count_leaves(source, &leaves);
	gperftools_read(reading, path, file, read ? &leaves : NULL);
	map_deinit(&leaves);
	return true;
}

static bool read_journal(const struct reading *reading, const char *path, struct bytes contents,
			 struct error *err)
{
	struct journal_summary summary = { 0 };
	const struct journal_source source = journal_source_of(contents, reading->file);
	bool read = journal_read(reading, path, source, NULL, &summary, err);

	if (read && summary.cut_at && summary.ended &&
	    zeros_at_end(contents) >= contents.size - summary.cut_at)
		return true;
	if (read && summary.cut_at && zeros_at_end(contents) >= TELLING_ZEROS)
		notice_damage(reading->notices,
			      "%s: the file ends in zeros, as it can after a power cut. What comes "
			      "before "
			      "byte %zu is reported",
			      path, summary.cut_at);
	else if (read && summary.cut_at)
		notice_damage(
			reading->notices,
			"%s: the file is cut short inside a record at byte %zu. What comes before "
			"it is reported",
			path, summary.cut_at);
	else if (read && !summary.ended && summary.is_outside)
		notice(reading->notices,
		       "%s: the profile has no end: crossprof-agent is still recording, or was "
		       "killed. What it wrote is reported",
		       path);
	else if (read && !summary.ended)
		notice(reading->notices,
		       "%s: the profile has no end: the program still runs, was killed, or called "
		       "_exit or exec. What it wrote is reported",
		       path);
	if (read && !summary.ended)
		reading->profile->recordings.at[reading->profile->recordings.count - 1].is_unended =
			true;
	return read;
}

static bool is_journal(struct bytes contents)
{
	return memcmp(contents.data, JOURNAL_MAGIC, MIN(contents.size, JOURNAL_MAGIC_SIZE)) == 0;
}

static bool read_gperftools(const struct reading *reading, const char *path, struct bytes contents,
			    struct error *err)
{
	struct gperftools_file file;
	const enum gperftools_status status = gperftools_open(contents, reading->file, &file);

	if (status == GPERFTOOLS_JAVA)
		return foreign_refuse_unsupported(path, "a Java CPU profile", err);
	if (status != GPERFTOOLS_OK)
		return fail(err, "%s: the file is cut short inside its header, after %zu bytes",
			    path, contents.size);
	return read_finished(reading, path, contents, &file, err);
}

static bool read_core(const struct reading *reading, const char *path, struct bytes contents,
		      struct error *err)
{
	byte_buffer journal = { 0 };
	const bool read =
		core_convert(path, contents, reading->program, &journal, reading->notices, err) &&
		read_journal(reading, path, (struct bytes){ journal.at, journal.count }, err);

	RELEASE(journal);
	return read;
}

static bool is_heap_dump(struct bytes contents)
{
	struct line_reader lines = { .rest = { contents.data, MIN(contents.size, MAX_PREAMBLE) } };
	const char *line = line_next_shown(&lines);
	const bool found = heap_has_magic(contents) || (line && heap_is_header(line));

	line_reader_deinit(&lines);
	return found;
}

/* The only list of input formats. The first that matches reads the file. */
static const struct input_format formats[] = {
	{ .matches = core_has_magic, .read = read_core },
	{ .matches = is_heap_dump, .read = heap_read, .kind = &kind_heap, .is_text = true },
	{ .matches = is_journal, .read = read_journal },
	{ .matches = perf_has_magic, .read = perf_read },
	{ .matches = gperftools_matches, .read = read_gperftools, .kind = &kind_cpu },
	{ .matches = raw_has_magic, .read = raw_read, .has_names = true, .is_text = true },
	{ .matches = proto_is_profile, .read = proto_read, .has_names = true },
};

static const struct input_format *format_at(struct bytes contents, bool only_text)
{
	for (size_t i = 0; contents.size && i < COUNT_OF(formats); i++)
		if ((formats[i].is_text || !only_text) && formats[i].matches(contents))
			return &formats[i];
	return NULL;
}

/* Where a profile is in its file. */
struct found_profile {
	const struct input_format *format; /* Null if there is none. */
	struct bytes contents;
	size_t skipped_lines;
};

/* Text that was captured from a console starts with a prompt or a banner, and pprof's servers put
 * lines of their own even before a binary profile. */
static struct found_profile find_profile(struct bytes contents)
{
	struct found_profile found = { format_at(contents, false), contents, 0 };
	struct line_reader lines = { .rest = { contents.data, MIN(contents.size, MAX_PREAMBLE) } };

	for (const char *line;
	     !found.format && (line = line_next_shown(&lines)) && !lines.unended;) {
		const size_t skipped = (size_t)(lines.rest.data - contents.data);

		if (memchr(found.contents.data, 0, (size_t)(lines.rest.data - found.contents.data)))
			break;
		found.contents = (struct bytes){ lines.rest.data, contents.size - skipped };
		found.skipped_lines = lines.number;
		found.format = format_at(found.contents,
					 *line != '%' && !starts_with(line, "--- profile"));
	}
	line_reader_deinit(&lines);
	return found;
}

/* tcmalloc explains in such lines why a profile is empty. */
static void pass_on_warnings(const char *path, struct bytes preamble, struct notices *notices)
{
	struct line_reader lines = { .rest = preamble };
	struct memory_stream text;

	memory_stream_open(&text);
	for (const char *line; (line = line_next_shown(&lines));)
		if (starts_with(line, WARNING))
			fputs(line + strlen(WARNING), text.file);
	if (memory_stream_end(&text).size)
		notice(notices, "%s: the file says:%s", path, text.text);
	free(text.text);
	line_reader_deinit(&lines);
}

static bool read_plain(const struct reading *reading, const char *path, struct bytes contents,
		       struct error *err)
{
	struct reading chosen = *reading;

	if (!contents.size)
		return fail(err,
			    "%s: the file is empty. The disk was full, or it is from gperftools, "
			    "which writes nothing unless the program exits normally",
			    path);

	const struct found_profile found = find_profile(contents);

	if (!found.format && zeros_at_end(contents) == contents.size)
		return fail(err, "%s: it holds only zeros, as a file can after a power cut", path);
	if (!found.format)
		return foreign_refuse(path, contents, err);
	pass_on_warnings(path, (struct bytes){ contents.data, contents.size - found.contents.size },
			 reading->notices);
	chosen.format = found.format;
	chosen.skipped_lines = found.skipped_lines;
	return (!chosen.format->kind ||
		profile_accept(reading->profile, chosen.format->kind, path, err)) &&
	       chosen.format->read(&chosen, path, found.contents, err);
}

/* A core expands far more than a profile may, so its reader decompresses it. */
static bool needs_gunzip(struct bytes contents)
{
	return bytes_start_with(contents, GZIP_MAGIC) && !core_has_magic(contents);
}

bool profile_read(const struct reading *reading, const char *path, struct bytes contents,
		  struct error *err)
{
	byte_buffer plain = { 0 };

	if (!needs_gunzip(contents))
		return read_plain(reading, path, contents, err);
	if (!decompress(COMPRESSION_ZLIB, contents, &plain, err)) {
		bool too_large = plain.count > decompress_limit(contents.size);

		notice_damage(reading->notices, "%s: %s", path, err->text);
		if (too_large) {
			RELEASE(plain);
			return fail(err, "%s: if it is a real profile, decompress it first", path);
		}
	}

	bool read = read_plain(reading, path, (struct bytes){ plain.at, plain.count }, err);

	RELEASE(plain);
	return read;
}

const struct input_format *profile_format_of(struct bytes contents)
{
	byte_buffer plain = { 0 };
	struct error ignored;

	if (!needs_gunzip(contents))
		return find_profile(contents).format;
	contents.size = MIN(contents.size, WORTH_UNPACKING);
	decompress(COMPRESSION_ZLIB, contents, &plain, &ignored);

	const struct input_format *format =
		find_profile((struct bytes){ plain.at, plain.count }).format;

	RELEASE(plain);
	return format;
}
