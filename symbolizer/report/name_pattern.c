#include "report/name_pattern.h"

#include <string.h>

#include "base/text.h"
#include "module/name_syntax.h"

#define INLINE_MARK " (inline)"

/* The first NAME_GAP that is no part of C's ellipsis, or null. */
static const char *find_gap(const char *text)
{
	for (const char *at = text; (at = strstr(at, NAME_GAP)); at += strspn(at, "."))
		if (strspn(at, ".") == strlen(NAME_GAP))
			return at;
	return NULL;
}

/* Whether `whole` is `abridged` with some text in place of each gap. */
static bool fills_gaps(const char *abridged, const char *whole)
{
	const char *gap = find_gap(abridged);

	if (!gap)
		return strcmp(abridged, whole) == 0;
	if (strncmp(abridged, whole, (size_t)(gap - abridged)) != 0)
		return false;
	do {
		const size_t length = (size_t)(gap - abridged);

		whole = memmem(whole, strlen(whole), abridged, length);
		if (!whole)
			return false;
		whole += length;
		abridged = gap + strlen(NAME_GAP);
	} while ((gap = find_gap(abridged)));
	return ends_with(whole, abridged);
}

static bool choose_namesakes(struct pattern *pattern, const struct profile *profile,
			     const char *name)
{
	bool found = false;

	EACH (function, profile->functions) {
		if (strcmp(function->name, name) != 0 && strcmp(function->brief, name) != 0)
			continue;
		pattern_limit_to(pattern, function->name);
		found = true;
	}
	return found;
}

/* Which parameters a name shows depends on the other functions in the report. */
static void choose_by_signature(struct pattern *pattern, const struct profile *profile,
				const char *name, struct pool *pool)
{
	const size_t start = strcspn(name, "(<") + 1;
	const char *plain = name_without_scopes(pool, name);

	EACH (function, profile->functions)
		if (function->signature && strncmp(function->signature, name, start) == 0 &&
		    (fills_gaps(name, function->signature) ||
		     fills_gaps(plain, name_without_scopes(pool, function->signature))))
			pattern_limit_to(pattern, function->name);
}

struct pattern *name_pattern_compile(const struct profile *profile, const char *text,
				     const char *flag, struct error *err)
{
	struct pattern *pattern = pattern_compile(text, flag, err);
	struct pool pool = { 0 };

	/* A plain name stays a regular expression, which also matches a part of a longer one. */
	if (!pattern || (!strchr(text, '(') && !strstr(text, "operator|") && !find_gap(text)))
		return pattern;

	const char *name = pool_intern_bytes(
		&pool, text,
		strlen(text) - (ends_with(text, INLINE_MARK) ? strlen(INLINE_MARK) : 0));

	if (!choose_namesakes(pattern, profile, name) && strpbrk(name, "(<"))
		choose_by_signature(pattern, profile, name, &pool);
	pool_deinit(&pool);
	return pattern;
}
