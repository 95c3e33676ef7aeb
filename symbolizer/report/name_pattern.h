/* Patterns for functions, which may be names that the user has copied from a report. */
#pragma once

#include "base/pattern.h"
#include "profile/profile.h"

/*
 * As pattern_compile(). But if the text is a C++ or similar name of functions in the profile, the
 * pattern matches only those. The name may be from a report that abridged it in another way.
 */
struct pattern *name_pattern_compile(const struct profile *profile, const char *text,
				     const char *flag, struct error *err);
