/* Perl's regular expressions, matched against bytes. */
#pragma once

#include "base/error.h"

struct pattern;

/* Returns null on failure, and always in a build without PCRE2. `flag` is the option that messages
 * name. Both strings must outlive the pattern. A function's name that is no valid expression,
 * such as `f(char**)`, is accepted, and matches only itself. */
struct pattern *pattern_compile(const char *text, const char *flag, struct error *err);

/* From now on it matches only the texts that are given to this function, which must outlive it. */
void pattern_limit_to(struct pattern *pattern, const char *text);

/* Whether the pattern matches anywhere in `text`, or is literally equal to it. A null pattern or
 * text matches nothing. */
bool pattern_matches(struct pattern *pattern, const char *text);

/* False if some match was too costly to finish, so that an answer may have been wrong, or if it is
 * no valid expression and has matched no name either. */
bool pattern_check(const struct pattern *pattern, struct error *err);

void pattern_free(struct pattern *pattern);
