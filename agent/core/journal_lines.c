#include "core/journal_lines.h"

#include "shared/format.h"

#define CHUNK 512

struct journal_lines journal_lines_begin(struct output *output, bool is_c_string)
{
	struct journal_lines lines = { .output = output };

	/* To Go pprof, a line with `=` defines a variable. */
	lines.is_escaped['\n'] = lines.is_escaped['\r'] = lines.is_escaped['='] = true;
	lines.is_escaped[EMBEDDED_ESCAPE] = true;
	lines.is_escaped[0] = is_c_string;
	return lines;
}

/* Copies up to and including the first byte that must be escaped. Returns how many bytes that is.
 */
static __attribute__((noinline)) size_t copy_plain(uint8_t *out, const uint8_t *from,
						   const bool *is_escaped)
{
	const uint8_t *at = from;

	while (!is_escaped[ *out++ = *at++] && !is_escaped[ *out++ = *at++] &&
	       !is_escaped[ *out++ = *at++] && !is_escaped[ *out++ = *at++])
		continue;
	return (size_t)(at - from);
}

static void write_escaped(const struct journal_lines *lines, const uint8_t *bytes, size_t size)
{
	/* The bytes wait in the upper half, and the line feed after them saves a test for the end.
	 */
	uint8_t text[2 * CHUNK + 1], *out = text;
	const uint8_t *at = __builtin_memcpy(text + CHUNK, bytes, size), *end = at + size;

	text[CHUNK + size] = '\n';
	for (;;) {
		const size_t count = copy_plain(out, at, lines->is_escaped);

		at += count;
		out += count - 1;
		if (at > end)
			break;
		out[1] = *out ^ EMBEDDED_ESCAPE_XOR;
		*out = EMBEDDED_ESCAPE;
		out += 2;
	}
	output_write(lines->output, text, (size_t)(out - text));
}

void journal_lines_write(void *arg, const void *data, size_t size)
{
	struct journal_lines *lines = arg;

	for (const uint8_t *at = data; size;) {
		const size_t room = CHUNK - lines->column % CHUNK, part = size < room ? size : room;

		if (!lines->column)
			output_write(lines->output, EMBEDDED_TAG, sizeof(EMBEDDED_TAG) - 1);
		write_escaped(lines, at, part);
		at += part;
		size -= part;
		lines->column += part;
		if (lines->column == JOURNAL_LINE_BYTES)
			journal_lines_end(lines);
	}
}

void journal_lines_end(struct journal_lines *lines)
{
	if (lines->column)
		output_write(lines->output, "\n", 1);
	lines->column = 0;
}
