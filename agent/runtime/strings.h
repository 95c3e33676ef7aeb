/* The string functions that core/text.h lacks. */
#pragma once

#include "core/text.h"

/* The first or the last `letter` in `text`, or null. */
const char *text_find(const char *text, char letter);
const char *text_find_last(const char *text, char letter);

/* The first place where `word` stands in `size` bytes, or null. */
const char *text_search(const char *bytes, size_t size, const char *word);

static inline bool text_contains(const char *text, const char *word)
{
	return text_search(text, text_length(text), word);
}

/* Copies at most `length` bytes of `text`, as far as they fit, and ends them with a NUL. */
void text_copy(char *out, size_t size, const char *text, size_t length);

/* Joins the strings, of which the last is null. The result is from allocate(). */
char *text_join(const char *first, ...) __attribute__((sentinel));

/* The text as one word for a shell. The result is the text itself, or from allocate(). */
const char *text_quote(const char *text);

/* Like text_copy, for a name that a process has chosen, which must not choose a directory, hide the
 * file or look like a flag. */
void text_make_file_name(char *out, size_t size, const char *name, size_t length);
