#include "base/pattern.h"

#include <string.h>

#ifdef HAVE_PCRE2
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
	const char *flag, *text;
	pcre2_code *code;
	pcre2_match_data *match;
	bool gave_up, has_matched;
	struct error syntax; /* Why `code` is null. */
	string_list only;    /* If there are any, `code` is not used, and may be null. */
};

/* Whether it begins as a name does, has parameters or is qualified, and closes its brackets. */
static bool may_be_name(const char *text)
{
	long depth = 0;

	for (const char *at = text; *at && depth >= 0; at++)
		depth += strchr("([", *at) ? 1 : strchr(")]", *at) ? -1 : 0;
	return !depth && !strchr("*+?^\\", *text) &&
	       (strchr(text + 1, '(') || strstr(text, "::") || strstr(text, "operator"));
}

struct pattern *pattern_compile(const char *text, const char *flag, struct error *err)
{
	PCRE2_UCHAR reason[200];
	PCRE2_SIZE offset;
	int error;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);

	if (!code) {
		pcre2_get_error_message(error, reason, sizeof(reason));
		fail(err, "--%s=%s: %s, at character %zu", flag, text, reason, (size_t)offset);
		if (!may_be_name(text))
			return NULL;
	}

	struct pattern *pattern = allocate(1, sizeof(*pattern));

	*pattern = (struct pattern){
		.flag = flag, .text = text, .code = code, .match = pcre2_match_data_create(1, NULL)
	};
	if (!code) {
		pattern->syntax = *err;
		pattern_limit_to(pattern, text);
	}
	return pattern;
}

void pattern_limit_to(struct pattern *pattern, const char *text)
{
	*PUSH(pattern->only) = text;
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	if (!pattern || !text || pattern->gave_up)
		return false;

	bool is_equal = strcmp(text, pattern->text) == 0;

	EACH (only, pattern->only)
		is_equal |= strcmp(text, *only) == 0;
	pattern->has_matched |= is_equal;
	if (is_equal || pattern->only.count)
		return is_equal;

	int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
				 pattern->match, NULL);

	pattern->gave_up = result < PCRE2_ERROR_NOMATCH;
	return result >= 0;
}

bool pattern_check(const struct pattern *pattern, struct error *err)
{
	if (pattern && !pattern->code && !pattern->has_matched)
		return fail(err, "%s. Nor is it the name of a function here", pattern->syntax.text);
	return !pattern || !pattern->gave_up ||
	       fail(err, "--%s: the pattern takes too long to match; simplify it", pattern->flag);
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_data_free(pattern->match);
	pcre2_code_free(pattern->code);
	RELEASE(pattern->only);
	free(pattern);
}
#else
struct pattern *pattern_compile(const char *text, const char *flag, struct error *err)
{
	fail(err, "--%s=%s needs PCRE2: install libpcre2-dev and build crossprof again", flag,
	     text);
	return NULL;
}

void pattern_limit_to(struct pattern *pattern UNUSED, const char *text UNUSED)
{
}

bool pattern_matches(struct pattern *pattern UNUSED, const char *text UNUSED)
{
	return false;
}

bool pattern_check(const struct pattern *pattern UNUSED, struct error *err UNUSED)
{
	return true;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern);
}
#endif
