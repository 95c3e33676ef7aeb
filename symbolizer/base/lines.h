/* Text files as people save them: with or without a byte order mark, and with either line end. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* Set `rest` and zero the other members. Free `buffer` when done. */
struct line_reader {
	struct bytes rest;
	byte_buffer buffer;
	size_t number; /* Of the last line, from 1. */
	bool unended;  /* The last line had no line end. */
};

struct bytes without_byte_order_mark(struct bytes text);

/* The next line with no line end, which lasts until the next call. Null after the last one. */
char *line_next(struct line_reader *reader);
