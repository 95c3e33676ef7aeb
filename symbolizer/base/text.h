/* Small helpers for strings and paths. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/pool.h"

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* The part of a path after its last slash. */
const char *path_name(const char *path);

/* The part before it, or "." if there is none. */
const char *path_directory(struct pool *pool, const char *path);

const char *hex_of(struct pool *pool, struct bytes bytes);

/* The reverse of hex_of(). Returns how many bytes it stored, which is 0 if `hex` is not all pairs
 * of digits or needs more than `most` bytes. */
size_t hex_parse(const char *hex, uint8_t *bytes, size_t most);

/* Adds the parts of `text` between `separator`s to `list`, leaving out empty ones. */
void split_into(struct pool *pool, const char *text, char separator, string_list *list);

/* Such as "a, b and c", or "a, b and 5 more" if there are more than `most`. */
const char *text_list(struct pool *pool, string_list items, size_t most);

/* Prints untrusted text safely: control characters, invalid UTF-8 and the characters in `also`
 * become \xNN. */
void text_print(FILE *out, const char *text, const char *also);

/* The same, as a string in `pool`. */
const char *text_visible(struct pool *pool, const char *text, const char *also);

/* Whether it is all printable ASCII, which those two leave as it is. */
bool text_is_plain(struct bytes text);

/* The same, for an XML element or a quoted attribute. */
void text_print_xml(FILE *out, const char *text);

/* The same, but tabs stay. */
void text_print_source(FILE *out, const char *text);

/* The same, as a JSON string with its quotes, which is also safe inside an HTML script. */
void text_print_json(FILE *out, const char *text);

/* The ending of a regular noun that follows `count`. */
static inline const char *plural_s(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline double percent(double part, double whole)
{
	return whole != 0 ? 100 * part / whole : 0;
}
