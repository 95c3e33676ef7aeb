/* --svg, --pdf and their like: the call graph, laid out by Graphviz's dot. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "report/formats.h"

#define CHUNK (1 << 16)

/* The picture is buffered until dot has succeeded, so that a partial one is never written. */
static bool run_dot(int input, const char *format, byte_buffer *picture, struct error *err)
{
	const char *const arguments[] = { "dot", "-T", format, NULL };
	struct subprocess dot;

	if (!subprocess_start(&dot, arguments, input))
		return fail(err,
			    "cannot run dot: %s. Install the package graphviz, or use --flamegraph "
			    "or --html, which need nothing",
			    strerror(errno));
	for (size_t got; (got = fread(buffer_reserve(picture, CHUNK), 1, CHUNK, dot.output));)
		picture->count += got;
	return (subprocess_finish(&dot) && picture->count) ||
	       fail(err,
		    "Graphviz's dot could not make the %s picture; --dot gives what it was fed",
		    format);
}

bool graphviz_write(FILE *out, const struct report *report, struct error *err)
{
	struct memory_stream source;
	byte_buffer picture = { 0 };

	dot_write(memory_stream_open(&source), report, err);

	int input = file_open_temporary(memory_stream_end(&source));
	bool made = input >= 0 && lseek(input, 0, SEEK_SET) == 0
			    ? run_dot(input, report->format->graphviz, &picture, err)
			    : fail(err, "cannot make a temporary file: %s", strerror(errno));

	if (made)
		fwrite(picture.at, 1, picture.count, out);
	if (input >= 0)
		close(input);
	RELEASE(picture);
	free(source.text);
	return made;
}
