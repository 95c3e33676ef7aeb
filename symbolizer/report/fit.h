/*
 * Fits text into a number of columns of a monospace font. assets/fit.js does the same in a browser.
 * All text must be from text_visible(), and the results live in `pool`.
 */
#pragma once

#include "base/pool.h"

/* Characters of East Asian scripts take two. */
size_t fit_columns(const char *text);

/* Cuts off the end of the text if it is too long, and marks the cut. */
const char *fit_text(struct pool *pool, const char *text, size_t room);

/* The longest form of a name that fits. `shorter` is from short_names_of(). */
const char *fit_name(struct pool *pool, const char *name, string_list shorter, size_t room);

/* Adds the lines of a paragraph to `lines`. It breaks at spaces, and in words that are too long. */
void fit_lines(struct pool *pool, const char *text, size_t room, string_list *lines);
