/* Perl's regular expressions, matched against bytes. */
#pragma once

#include "base/error.h"

struct pattern;

/* Returns null on failure, and always in a build without PCRE2. `flag` is the option that messages
 * name. Both strings must outlive the pattern. */
struct pattern *pattern_compile(const char *text, const char *flag, struct error *err);

/* Whether the pattern matches anywhere in `text`, or is literally equal to it. A null pattern or
 * text matches nothing. */
bool pattern_matches(struct pattern *pattern, const char *text);

/* False if some match was too costly to finish, so that an answer may have been wrong. */
bool pattern_check(const struct pattern *pattern, struct error *err);

void pattern_free(struct pattern *pattern);
