/* Carries a journal in lines that pprof takes for comments, at the end of a file in one of its
 * formats. For the service thread. */
#pragma once

#include "core/output.h"

/* Of the journal. With every byte escaped, a line is still far below Go pprof's 65,535 bytes. */
#define JOURNAL_LINE_BYTES 4096

struct journal_lines {
	struct output *output;
	size_t column;
	uint8_t escapes;
};

/* With `is_c_string`, the lines hold no NUL. */
struct journal_lines journal_lines_begin(struct output *output, bool is_c_string);

/* A journal_sink. */
void journal_lines_write(void *lines, const void *data, size_t size);

void journal_lines_end(struct journal_lines *lines);
