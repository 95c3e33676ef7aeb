/* Reads a journal a piece at a time, so that memory use does not grow with its length. */
#pragma once

#include "base/file.h"
#include "shared/wire.h"

/* To read a journal twice, copy this struct before its first use. */
struct journal_source {
	struct bytes rest;
	bool is_wrapped;                  /* It is in the text at the end of a gperftools file. */
	const struct file_contents *file; /* May be null. */
	byte_buffer window;               /* The unwrapped lines before `rest`. */
	size_t used;                      /* The offset in the window. */
	size_t position;                  /* The offset in the journal. */
};

/* `file` is the one that holds the bytes, or null. */
static inline struct journal_source journal_source_of(struct bytes journal,
						      const struct file_contents *file)
{
	return (struct journal_source){ .rest = journal, .file = file };
}

/* For the journal in the lines at the end of a file in one of pprof's formats. */
static inline struct journal_source journal_source_in_lines(struct bytes text,
							    const struct file_contents *file)
{
	return (struct journal_source){ .rest = text, .is_wrapped = true, .file = file };
}

/* The rest of `contents` from the line end before the first such line. Empty if there is none. */
struct bytes journal_lines_in(struct bytes contents);

static inline bool journal_is_wrapped_in(struct bytes text)
{
	return journal_lines_in(text).size;
}

/* Whether the first line end, after any header, is CR LF. */
bool journal_source_has_crlf(const struct journal_source *unread);

/* Returns the next bytes: at least `wanted`, or all that are left. They stay valid until the next
 * peek. */
struct wire_in journal_source_peek(struct journal_source *source, size_t wanted);

/* Moves on by `size` bytes of the last peek. */
void journal_source_skip(struct journal_source *source, size_t size);

/* Takes the next record, if it is intact. The payload stays valid until the next peek or record. */
bool journal_source_next(struct journal_source *source, uint8_t *type, struct wire_in *payload);

void journal_source_deinit(struct journal_source *source);
