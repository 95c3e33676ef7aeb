/*
 * Embeds a journal at the end of a gperftools file, in lines that pprof takes for comments. Only
 * the service thread uses it.
 */
#pragma once

#include "core/output.h"

/*
 * Journal bytes per line. Even if all are escaped, a line is far below Go pprof's limit of 65,535.
 */
#define JOURNAL_LINE_BYTES 4096

struct journal_lines {
	struct output *output;
	size_t column;
	bool is_escaped[256];
};

/* With `is_c_string`, the lines hold no NUL. */
struct journal_lines journal_lines_begin(struct output *output, bool is_c_string);

/* A journal_sink. */
void journal_lines_write(void *lines, const void *data, size_t size);

void journal_lines_end(struct journal_lines *lines);
