#include "base/lines.h"

#include <ctype.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ESCAPE 0x1b
/* A dump can have hundreds of megabytes, so most of the way goes in blocks, whose loops the
 * compiler vectorizes. */
#define BLOCK 32
#define LARGE_BLOCK 128
/* This bounds each search for an LF in text whose lines end in CR alone. */
#define LONGEST_COMMENT 16384

bool bytes_start_with(struct bytes text, const char *prefix)
{
	return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

struct bytes without_byte_order_mark(struct bytes text)
{
	const size_t size = sizeof(BYTE_ORDER_MARK) - 1;

	if (bytes_start_with(text, BYTE_ORDER_MARK))
		return (struct bytes){ text.data + size, text.size - size };
	return text;
}

char *line_next(struct line_reader *reader)
{
	struct bytes rest = reader->number ? reader->rest : without_byte_order_mark(reader->rest);

	if (!rest.size)
		return NULL;

	const uint8_t *end = memchr(rest.data, '\n', rest.size);
	size_t length = end ? (size_t)(end - rest.data) : rest.size, taken = length + (end != NULL);
	char *line = (char *)buffer_reserve(&reader->buffer, length + 1);

	while (length && rest.data[length - 1] == '\r')
		length--;
	memcpy(line, rest.data, length);
	line[length] = '\0';
	reader->rest = (struct bytes){ rest.data + taken, rest.size - taken };
	reader->unended = !end;
	reader->number++;
	return line;
}

/* Returns the end of the ECMA-48 sequence whose ESC is just before `at`. None spans two lines. */
static const uint8_t *skip_escape(const uint8_t *at, const uint8_t *end)
{
	if (at < end && *at == ']') {
		while (at < end && *at >= ' ')
			at++;
		return at;
	}

	const bool has_parameters = at < end && *at == '[';

	for (at += has_parameters; at < end && *at >= ' ' && *at < (has_parameters ? '@' : '0');)
		at++;
	return at + (at < end && *at >= ' ');
}

/* Terminals send a lone CR before a line as well as after it. Only between two texts is it a line
 * end of its own. */
static bool ends_line(const uint8_t *at, const uint8_t *end, bool has_text)
{
	return *at == '\n' ||
	       (*at == '\r' && has_text && (at + 1 == end || at[1] >= ' ' || at[1] == '\t'));
}

/* Returns the first control character but a tab, or `end`. */
static const uint8_t *skip_text(const uint8_t *at, const uint8_t *end)
{
	for (; end - at >= BLOCK; at += BLOCK) {
		uint8_t least = UINT8_MAX;

		for (size_t i = 0; i < BLOCK; i++)
			least = MIN(least, at[i]);
		if (least < ' ')
			break;
	}
	while (at < end && (*at >= ' ' || *at == '\t'))
		at++;
	return at;
}

static void move_to(struct line_reader *reader, const uint8_t *at, size_t lines)
{
	file_pass(reader->file, reader->rest.data, at);
	reader->rest = (struct bytes){ at, reader->rest.size - (size_t)(at - reader->rest.data) };
	reader->number += lines;
}

char *line_next_shown(struct line_reader *reader)
{
	struct bytes rest = reader->number ? reader->rest : without_byte_order_mark(reader->rest);

	if (!rest.size)
		return NULL;

	const uint8_t *at = rest.data, *end = at + rest.size;
	byte_buffer *line = &reader->buffer;

	for (line->count = 0; at < end && !ends_line(at, end, line->count);) {
		const uint8_t *run = at;

		at = skip_text(at, end);
		if (at > run)
			buffer_append(line, (struct bytes){ run, (size_t)(at - run) });
		else if (*at++ == ESCAPE)
			at = skip_escape(at, end);
	}
	while (line->count && isblank(line->at[line->count - 1]))
		line->count--;
	*buffer_reserve(line, 1) = '\0';
	line->count = 0;
	reader->unended = at == end;
	move_to(reader, at + !reader->unended, 1);
	return (char *)line->at;
}

/* Returns how many LFs a large block has, or -1 if it has another control character, `one` or
 * `other`. */
static int count_plain_lines(const uint8_t *block, uint8_t one, uint8_t other)
{
	uint8_t lines = 0, special = 0;

	for (size_t i = 0; i < LARGE_BLOCK; i++) {
		const bool is_special = (block[i] < ' ') | (block[i] == one) | (block[i] == other);

		lines = (uint8_t)(lines + (block[i] == '\n'));
		special = (uint8_t)(special + is_special);
	}
	return special == lines ? lines : -1;
}

void line_skip_without(struct line_reader *reader, char one, char other)
{
	const uint8_t *const start = reader->rest.data, *const end = start + reader->rest.size;
	const uint8_t *at = start;
	size_t skipped = 0;

	for (int lines; end - at >= LARGE_BLOCK &&
			(lines = count_plain_lines(at, (uint8_t)one, (uint8_t)other)) >= 0;
	     at += LARGE_BLOCK) {
		skipped += (size_t)lines;
		file_pass(reader->file, at, at + LARGE_BLOCK);
	}
	if (skipped)
		move_to(reader, (const uint8_t *)memrchr(start, '\n', (size_t)(at - start)) + 1,
			skipped);
}

void line_skip_comments(struct line_reader *reader)
{
	while (bytes_start_with(reader->rest, "#")) {
		const uint8_t *start = reader->rest.data;
		const uint8_t *end = memchr(start, '\n', MIN(reader->rest.size, LONGEST_COMMENT));

		if (!end || memchr(start, '\r', (size_t)(end - start) - 1))
			return;
		move_to(reader, end + 1, 1);
	}
}

const char *line_after_prefix(const char *line)
{
	while ((line = strpbrk(line, "]:")))
		if (*++line == ' ')
			return line + strspn(line, " \t");
	return NULL;
}

bool text_check_encoding(const char *path, struct bytes text, struct error *err)
{
	return (!bytes_start_with(text, "\xff\xfe") && !bytes_start_with(text, "\xfe\xff")) ||
	       fail(err,
		    "%s: this is text in UTF-16; save it as UTF-8, or convert it with "
		    "`iconv -f UTF-16 -t UTF-8`",
		    path);
}

static size_t size_without(struct bytes line, const char *last)
{
	while (line.size && line.data[line.size - 1] && strchr(last, line.data[line.size - 1]))
		line.size--;
	return line.size;
}

size_t text_padding(struct bytes text)
{
	const uint8_t *end = text.size ? memchr(text.data, '\n', text.size) : NULL;

	text.size = end ? size_without((struct bytes){ text.data, (size_t)(end - text.data) }, "\r")
			: 0;
	return text.size - size_without(text, " \t");
}

void text_unpad(struct bytes text, size_t padding, byte_buffer *out)
{
	for (size_t at = 0; at < text.size;) {
		const uint8_t *end = memchr(text.data + at, '\n', text.size - at);
		struct bytes line = { text.data + at,
				      end ? (size_t)(end - text.data) - at : text.size - at };

		at += line.size + 1;
		line.size = size_without(line, "\r");
		line.size -= MIN(padding, line.size - size_without(line, " \t"));
		buffer_append(out, line);
		*PUSH(*out) = '\n';
	}
}
