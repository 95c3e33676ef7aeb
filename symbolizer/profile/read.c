#include "profile/read.h"

#include <string.h>

#include "base/compression.h"
#include "profile/gperftools.h"
#include "profile/heap.h"
#include "profile/journal.h"
#include "profile/proto.h"
#include "profile/raw.h"

#define TELLING_ZEROS 32
#define TAR_MAGIC_AT 257

static bool has_prefix(struct bytes contents, const char *prefix)
{
	return contents.size >= strlen(prefix) &&
	       memcmp(contents.data, prefix, strlen(prefix)) == 0;
}

static size_t zeros_at_end(struct bytes contents)
{
	size_t count = 0;

	while (count < contents.size && !contents.data[contents.size - 1 - count])
		count++;
	return count;
}

static bool refuse_foreign(const char *path, struct bytes contents, struct error *err)
{
	static const struct {
		const char *prefix, *what;
	} kinds[] = {
		{ "\177ELF", "an ELF file, not a profile" },
		{ "PERFILE", "a perf.data file, which crossprof does not read" },
		{ "\xff\xfeh", "text in UTF-16; save it as UTF-8, or copy the original again" },
		{ "\xfd"
		  "7zXZ",
		  "compressed with xz; decompress it first" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first" },
		{ "BZh", "compressed with bzip2; decompress it first" },
		{ "PK\3\4", "a zip archive; extract it first" },
		{ "#!",
		  "a script. PROGRAM is the ELF file that ran, such as the script's interpreter" },
		{ "gmon", "a gprof file, which crossprof does not read" },
		{ "--- contention", "a contention profile, which crossprof does not read" },
		{ "\x89XPROF",
		  "a profile whose line ends were changed; copy it again in binary mode" },
	};

	if (zeros_at_end(contents) == contents.size)
		return fail(err, "%s: it holds only zeros, as a file can after a power cut", path);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (has_prefix(contents, kinds[i].prefix))
			return fail(err, "%s: this is %s", path, kinds[i].what);
	if (contents.size > TAR_MAGIC_AT &&
	    has_prefix((struct bytes){ contents.data + TAR_MAGIC_AT, contents.size - TAR_MAGIC_AT },
		       "ustar"))
		return fail(err, "%s: this is a tar archive; extract it first", path);
	return fail(
		err,
		"%s: not a profile: it is in none of crossprof's, gperftools' and pprof's formats",
		path);
}

/* A finished file holds each sample twice. The journal has the stacks, but comes last, so in a
 * file that was cut short only gperftools' records have all of the leaves. */
static bool read_finished(const struct reading *reading, const char *path,
			  struct gperftools_file *file, struct error *err)
{
	struct journal_summary summary = { 0 };
	const struct journal_source source = journal_source_in_lines(file->text, reading->file);
	struct error why;
	bool has_journal = journal_is_wrapped_in(file->text);
	bool read = has_journal && journal_read(reading, path, source, &kind_cpu, &summary, &why);

	if (summary.is_refused)
		return fail(err, "%s", why.text);
	if (file->is_ours && (!read || !summary.ended || summary.damaged))
		notice(reading->notices,
		       "%s: the file is cut short or damaged, so some samples have no callers. "
		       "Copy it again",
		       path);
	if (!read || !summary.ended || summary.damaged)
		gperftools_read(reading, path, file, read ? &summary.leaves : NULL);
	map_deinit(&summary.leaves);
	return true;
}

static bool read_journal(const struct reading *reading, const char *path, struct bytes contents,
			 struct error *err)
{
	struct journal_summary summary = { 0 };
	const struct journal_source source = journal_source_of(contents, reading->file);
	bool read = journal_read(reading, path, source, NULL, &summary, err);

	map_deinit(&summary.leaves);
	if (read && summary.cut_at && summary.ended &&
	    zeros_at_end(contents) >= contents.size - summary.cut_at)
		return true;
	if (read && summary.cut_at && zeros_at_end(contents) >= TELLING_ZEROS)
		notice(reading->notices,
		       "%s: the file ends in zeros, as it can after a power cut. What comes before "
		       "byte %zu is reported",
		       path, summary.cut_at);
	else if (read && summary.cut_at)
		notice(reading->notices,
		       "%s: the file is cut short inside a record at byte %zu. What comes before "
		       "it is reported",
		       path, summary.cut_at);
	else if (read && !summary.ended)
		notice(reading->notices,
		       "%s: the profile has no end: the program still runs, was killed, or called "
		       "_exit or exec. What it wrote is reported",
		       path);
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

	if (gperftools_open(contents, reading->file, &file) != GPERFTOOLS_OK)
		return fail(err, "%s: the file is cut short inside its header, after %zu bytes",
			    path, contents.size);
	return read_finished(reading, path, &file, err);
}

/* The only list of input formats. The first that matches reads the file. */
static const struct input_format formats[] = {
	{ .matches = heap_has_magic, .read = heap_read, .kind = &kind_heap },
	{ .matches = is_journal, .read = read_journal },
	{ .matches = gperftools_matches, .read = read_gperftools, .kind = &kind_cpu },
	{ .matches = raw_has_magic, .read = raw_read, .has_names = true },
	{ .matches = proto_is_profile, .read = proto_read, .has_names = true },
};

static bool read_plain(const struct reading *reading, const char *path, struct bytes contents,
		       struct error *err)
{
	struct reading chosen = *reading;

	if (!contents.size)
		return fail(err,
			    "%s: the file is empty. The disk was full, or it is from gperftools, "
			    "which writes nothing unless the program exits normally",
			    path);
	for (chosen.format = formats; chosen.format < formats + COUNT_OF(formats); chosen.format++)
		if (chosen.format->matches(contents))
			return (!chosen.format->kind ||
				profile_accept(reading->profile, chosen.format->kind, path, err)) &&
			       chosen.format->read(&chosen, path, contents, err);
	return refuse_foreign(path, contents, err);
}

bool profile_read(const struct reading *reading, const char *path, struct bytes contents,
		  struct error *err)
{
	byte_buffer plain = { 0 };

	if (!has_prefix(contents, "\x1f\x8b"))
		return read_plain(reading, path, contents, err);
	if (!decompress(COMPRESSION_ZLIB, contents, &plain, err)) {
		bool too_large = plain.count > decompress_limit(contents.size);

		notice(reading->notices, "%s: %s", path, err->text);
		if (too_large) {
			RELEASE(plain);
			return fail(err, "%s: if it is a real profile, decompress it first", path);
		}
	}

	bool read = read_plain(reading, path, (struct bytes){ plain.at, plain.count }, err);

	RELEASE(plain);
	return read;
}
