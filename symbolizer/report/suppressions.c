#include "report/suppressions.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

#define PREFIX "leak:"
#define BLANKS " \t"

/* Only `*`, a first `^` and a last `$` are special, so that operator[] means itself. */
static char *glob_of(const char *pattern, size_t length)
{
	char *glob = allocate(2 * length + 3, 1), *out = glob;
	bool to_end = pattern[length - 1] == '$';

	if (*pattern != '^')
		*out++ = '*';
	for (size_t i = *pattern == '^'; i < length - to_end; i++) {
		if (strchr("?[\\", pattern[i]))
			*out++ = '\\';
		*out++ = pattern[i];
	}
	if (!to_end)
		*out = '*';
	return glob;
}

static bool read_line(struct suppressions *suppressions, const char *line)
{
	line += strspn(line, BLANKS);
	if (!*line || *line == '#')
		return true;
	if (!starts_with(line, PREFIX))
		return false;
	line += strlen(PREFIX);
	line += strspn(line, BLANKS);

	const char *comment = line;

	/* A # inside a name is no comment, as in {lambda()#1}. */
	while (*comment && (*comment != '#' || (comment > line && !strchr(BLANKS, comment[-1]))))
		comment++;

	size_t length = (size_t)(comment - line);

	while (length && strchr(BLANKS, line[length - 1]))
		length--;
	if (length)
		*PUSH(suppressions->globs) = glob_of(line, length);
	return length;
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err)
{
	byte_buffer contents;

	if (!file_read(path, &contents, err))
		return false;

	struct line_reader lines = { .rest = { contents.at, contents.count } };
	bool read = text_check_encoding(path, lines.rest, err) &&
		    (!memchr(contents.at, 0, contents.count) ||
		     fail(err, "%s: it is not plain text; save it as UTF-8", path));

	for (const char *line; read && (line = line_next_shown(&lines));)
		read = read_line(suppressions, line) ||
		       fail(err, "%s:%zu: a suppression has the form leak:PATTERN", path,
			    lines.number);
	RELEASE(lines.buffer);
	RELEASE(contents);
	return read;
}

bool suppressions_match(const struct suppressions *suppressions, const char *text)
{
	EACH (glob, suppressions->globs)
		if (text && fnmatch(*glob, text, 0) == 0)
			return true;
	return false;
}

void suppressions_deinit(struct suppressions *suppressions)
{
	EACH (glob, suppressions->globs)
		free(*glob);
	RELEASE(suppressions->globs);
}
