/* The parts of JSON that --json and --html share. */
#pragma once

#include "report/descriptions.h"
#include "report/threads.h"

/* Prints `before`, and then `"key":` and the text, or null. */
void json_text(FILE *out, const char *before, const char *key, const char *text);

/* Each of these prints a comma, and then `"key":` and the value. An unknown number is null. */
void json_flag(FILE *out, const char *key, bool value);
void json_number(FILE *out, const char *key, bool is_known, int64_t number);
void json_texts(FILE *out, const char *key, string_list texts);

/* The members that describe the whole profile, its threads, its modules and its health, with no
 * braces around them. */
void json_summary(FILE *out, const struct report *report, thread_list threads);

/* A function's members for the HTML report, after an opening brace. */
void json_function(FILE *out, const struct tree *tree, const struct row *row,
		   struct descriptions *descriptions);

/* The separator to print before the item at `index` of a list. */
static inline const char *json_comma(ptrdiff_t index)
{
	return index ? ",\n" : "\n";
}
