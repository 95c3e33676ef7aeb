/* Perl's regular expressions, matched against bytes. */
#pragma once

#include "base/error.h"

struct pattern;

/* Null on failure, as in a build without PCRE2. `flag` is the option to blame. Both strings must
 * outlast it. */
struct pattern *pattern_compile(const char *text, const char *flag, struct error *err);

/* Whether it matches anywhere in `text`, or is that very text. A null pattern or text matches
 * nothing. */
bool pattern_matches(struct pattern *pattern, const char *text);

/* False if some match was too costly to finish, so that an answer may have been wrong. */
bool pattern_check(const struct pattern *pattern, struct error *err);

void pattern_free(struct pattern *pattern);
