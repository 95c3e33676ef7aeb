/* Reads text line by line. Accepts a byte order mark, and both LF and CRLF. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct line_reader {
	struct bytes rest;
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
