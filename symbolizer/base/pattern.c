#include "base/pattern.h"

#include <string.h>

#ifdef HAVE_PCRE2
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
	const char *flag, *text;
	pcre2_code *code;
	pcre2_match_data *match;
	bool gave_up;
};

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
		return NULL;
	}

	struct pattern *pattern = allocate(1, sizeof(*pattern));

	*pattern = (struct pattern){ flag, text, code, pcre2_match_data_create(1, NULL), false };
	return pattern;
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	if (!pattern || !text || pattern->gave_up)
		return false;
	if (strcmp(text, pattern->text) == 0)
		return true;

	int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
				 pattern->match, NULL);

	pattern->gave_up = result < PCRE2_ERROR_NOMATCH;
	return result >= 0;
}

bool pattern_check(const struct pattern *pattern, struct error *err)
{
	return !pattern || !pattern->gave_up ||
	       fail(err, "--%s: the pattern takes too long to match; simplify it", pattern->flag);
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_data_free(pattern->match);
	pcre2_code_free(pattern->code);
	free(pattern);
}
#else
struct pattern *pattern_compile(const char *text, const char *flag, struct error *err)
{
	fail(err, "--%s=%s needs PCRE2: install libpcre2-dev and build crossprof again", flag,
	     text);
	return NULL;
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
