/* Takes readable names apart. Any text is accepted, and all results live in `pool`. */
#pragma once

#include "base/pool.h"

/* Stands for the parameters that a name leaves out. */
#define NAME_GAP ".."

/* The length of a name such as `operator<<` at `at` in `text`, or 0. Its signs are no brackets. */
size_t name_operator_length(const char *text, const char *at);

/* The length of the word, operator, bracketed group or single character at `at` in `text`. */
size_t name_token_length(const char *text, const char *at);

/* The length of the name without a suffix such as @libfoo.so. */
size_t name_own_length(const char *name);

/* Adds the parts between the `separator`s that are outside brackets, leaving out empty ones. */
void name_split(struct pool *pool, const char *name, const char *separator, string_list *parts);

/* Drops the namespaces and classes before each name in the text. */
const char *name_without_scopes(struct pool *pool, const char *text);

/* Cuts one part of a path before its parameters or template arguments. */
const char *name_without_arguments(struct pool *pool, const char *part);
