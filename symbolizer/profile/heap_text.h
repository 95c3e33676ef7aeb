/* The layout of a heap dump in text: a header line, rows, and a list of libraries. */
#pragma once

#include "base/file.h"
#include "profile/heap_row.h"

enum heap_dialect {
	HEAP_GPERFTOOLS,
	HEAP_GROWTH,        /* Its rows are the times that tcmalloc asked the system for memory. */
	HEAP_FRAGMENTATION, /* Its rows are free memory that tcmalloc cannot give back. */
	HEAP_JEMALLOC,
};

struct heap_text {
	enum heap_dialect dialect;
	struct heap_sampling sampling;
	const struct file_contents *file;
	struct bytes rows, maps;
	struct bytes next; /* A further dump in the same text, or nothing. */
	size_t lines;      /* How many come before `next`. */
	bool is_cut;       /* It ends inside a row, which is not among `rows`. */
};

/* Whether `contents` starts like a dump, even if the rest of its first line is damaged. */
bool heap_has_magic(struct bytes contents);

/* Whether a line is a dump's intact header, after any prefix from a log. */
bool heap_is_header(const char *line);

/* Returns false if the first line is no intact header. The parts point into `contents`, which is in
 * `file` unless that is null. */
bool heap_text_open(struct bytes contents, const struct file_contents *file,
		    struct heap_text *text);

void heap_text_rows(const struct heap_text *text, struct heap_sink *sink);

/* Tells the user what `sink` counted. The header is line `line` of the file. */
void heap_text_remark(const struct heap_text *text, const struct heap_sink *sink, const char *path,
		      size_t line, struct notices *notices);
