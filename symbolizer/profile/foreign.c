#include "profile/foreign.h"

#include <fnmatch.h>
#include <string.h>

#include "base/lines.h"

#define TAR_MAGIC_AT 257
#define CONTENTION "a contention profile"
#define TELLING_BYTES 4096

static const char *by_magic(struct bytes contents)
{
	static const struct {
		const char *prefix, *what;
	} kinds[] = {
		{ "\177ELF", "an ELF file, not a profile" },
		{ "PERFILE", "the start of a perf.data, which is cut short or damaged" },
		{ "\xfd"
		  "7zXZ",
		  "compressed with xz; decompress it first" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first" },
		{ "BZh", "compressed with bzip2; decompress it first" },
		{ "\4\"M\x18", "compressed with lz4; decompress it first" },
		{ "\x89LZO", "compressed with lzop; decompress it first" },
		{ "PK\3\4", "a zip archive; extract it first" },
		{ "#!",
		  "a script. PROGRAM is the ELF file that ran, such as the script's interpreter" },
		{ "gmon", "a gprof file, which crossprof does not read" },
		{ "\x89XPROF",
		  "a profile whose line ends were changed; copy it again in binary mode" },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (bytes_start_with(contents, kinds[i].prefix))
			return kinds[i].what;
	if (contents.size > TAR_MAGIC_AT &&
	    bytes_start_with(
		    (struct bytes){ contents.data + TAR_MAGIC_AT, contents.size - TAR_MAGIC_AT },
		    "ustar"))
		return "a tar archive; extract it first";
	return NULL;
}

/* Which of pprof's other text formats it is in, or null. */
static const char *by_heading(struct bytes contents)
{
	/* A later line overrules an earlier one, as Java's profiles start like others. */
	static const struct {
		const char *pattern, *what;
	} kinds[] = {
		{ "--- threadz *", "a thread profile" },
		{ "--- Thread * stack: ---", "a thread profile" },
		{ "--- contention*", CONTENTION },
		{ "--- mutex:*", CONTENTION },
		{ "--- Stacks:*", CONTENTION },
		{ "--- heapz *", "a Java heap profile" },
		{ "format = java", "a Java profile" },
		{ "goroutine profile: total [0-9]*", "a goroutine profile in Go's text format" },
		{ "threadcreate profile: total [0-9]*", "a thread profile in Go's text format" },
		{ "* profile: total [0-9]*", "a count profile in Go's text format" },
	};
	struct line_reader lines = { .rest = { contents.data, MIN(contents.size, TELLING_BYTES) } };
	const char *what = NULL;

	for (const char *line; (line = line_next_shown(&lines));) {
		size_t i = 0;

		while (i < COUNT_OF(kinds) && fnmatch(kinds[i].pattern, line, 0) != 0)
			i++;
		what = i < COUNT_OF(kinds) ? kinds[i].what : what;
	}
	line_reader_deinit(&lines);
	return what;
}

bool foreign_refuse_unsupported(const char *path, const char *what, struct error *err)
{
	return fail(err, "%s: this is %s, which is not supported. pprof reads it%s", path, what,
		    strcmp(what, CONTENTION) == 0 ? ". To see who waits for which lock here, "
						    "record with crossprof-agent --waits"
						  : "");
}

bool foreign_refuse(const char *path, struct bytes contents, struct error *err)
{
	const char *what = by_magic(contents);

	if (what)
		return fail(err, "%s: this is %s", path, what);
	if (!text_check_encoding(path, contents, err))
		return false;
	what = by_heading(contents);
	if (what)
		return foreign_refuse_unsupported(path, what, err);
	return fail(err,
		    "%s: not a profile: it is in none of the formats of crossprof, gperftools, "
		    "jemalloc, perf and pprof",
		    path);
}
