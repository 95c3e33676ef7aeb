#include "core/journal_lines.h"

#include "shared/format.h"

#define CHUNK 512

enum {
	ALWAYS = 1,
	IN_C_STRING = 2,
};

struct journal_lines journal_lines_begin(struct output *output, bool is_c_string)
{
	return (struct journal_lines){ output, 0, is_c_string ? ALWAYS | IN_C_STRING : ALWAYS };
}

static void write_escaped(const struct journal_lines *lines, const uint8_t *at, size_t size)
{
	/* To Go pprof, a line with `=` defines a variable. */
	static const uint8_t escaped[256] = { [0] = IN_C_STRING,
					      ['\n'] = ALWAYS,
					      ['\r'] = ALWAYS,
					      ['='] = ALWAYS,
					      [EMBEDDED_ESCAPE] = ALWAYS };
	const uint8_t escapes = lines->escapes;
	uint8_t text[2 * CHUNK], *out = text;

	for (const uint8_t *end = at + size; at < end; at++) {
		uint8_t byte = *at;

		if (escaped[byte] & escapes) {
			*out++ = EMBEDDED_ESCAPE;
			byte ^= EMBEDDED_ESCAPE_XOR;
		}
		*out++ = byte;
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
