/* Reads text line by line. Accepts a byte order mark, and both LF and CRLF. */
#pragma once

#include <stdbool.h>

#include "base/file.h"

struct line_reader {
	struct bytes rest;
	/* The file that holds the text, or null. line_next_shown() releases what it has passed. */
	const struct file_contents *file;
	byte_buffer buffer;
	size_t number; /* Of the last line, from 1. */
	bool unended;  /* The last line had no line end. */
};

/* `text` must outlive the reader. */
static inline void line_reader_init(struct line_reader *reader, struct bytes text)
{
	*reader = (struct line_reader){ .rest = text };
}

static inline void line_reader_deinit(struct line_reader *reader)
{
	RELEASE(reader->buffer);
}

struct bytes without_byte_order_mark(struct bytes text);

/* Returns the next line without its line end, or null after the last. It lasts until the next
 * call. */
char *line_next(struct line_reader *reader);

/* The same, for text that may have passed through a terminal. The line is what the terminal showed:
 * it has no escape sequences, no control characters but tabs, and no blanks at its end. */
char *line_next_shown(struct line_reader *reader);

/* These pass quickly over whole lines that line_next_shown() would give next, and may stop at any
 * of them. The first takes those that have neither character, and the second those that begin with
 * #. */
void line_skip_without(struct line_reader *reader, char one, char other);
void line_skip_comments(struct line_reader *reader);

/* Steps over a log's prefix, such as a time and a source line. Returns what follows the next "] "
 * or ": " in `line`, or null. */
const char *line_after_prefix(const char *line);

/* Fails, with the remedy, if the text starts with the byte order mark of UTF-16. */
bool text_check_encoding(const char *path, struct bytes text, struct error *err);

/* How many blanks end the first line. */
size_t text_padding(struct bytes text);

/* Appends the lines to `out`, each with up to `padding` fewer blanks at its end. */
void text_unpad(struct bytes text, size_t padding, byte_buffer *out);

bool bytes_start_with(struct bytes text, const char *prefix);
