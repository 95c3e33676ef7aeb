#include "addr2line/query.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"

static const char *between(struct pool *pool, const char *start, const char *end)
{
	return start < end ? pool_intern_bytes(pool, start, (size_t)(end - start)) : NULL;
}

/* A log puts a time or a frame's number before the path. */
static const char *word_before(struct pool *pool, const char *text, const char *end)
{
	while (end > text && strchr(BLANKS, end[-1]))
		end--;

	const char *start = end;

	while (start > text && !strchr(BLANKS, start[-1]))
		start--;
	return between(pool, start, end);
}

/* PATH(SYMBOL+0xOFFSET)[0xADDRESS], where the symbol or all in the parentheses may be missing. */
static bool parse_glibc(const char *text, struct pool *pool, struct address_query *query)
{
	const char *bracket = strrchr(text, '[');

	if (!bracket || strncmp(bracket, "[0x", 3) != 0)
		return false;

	const char *open = memrchr(text, '(', (size_t)(bracket - text));
	const char *plus = open ? memrchr(open, '+', (size_t)(bracket - open)) : NULL;

	*query =
		(struct address_query){ .module = word_before(pool, text, open ? open : bracket),
					.symbol = plus ? between(pool, open + 1, plus) : NULL,
					.offset = strtoull(plus ? plus + 1 : bracket + 1, NULL, 16),
					.is_from_backtrace = true };
	return true;
}

/* (PATH+0xOFFSET). The sanitizers have already moved the offset back into the call. */
static bool parse_sanitizer(const char *text, struct pool *pool, struct address_query *query)
{
	const char *plus = strstr(text, "+0x");
	const char *open = plus ? memrchr(text, '(', (size_t)(plus - text)) : NULL;
	char *end;

	if (!open)
		return false;
	*query = (struct address_query){ .module = between(pool, open + 1, plus),
					 .offset = strtoull(plus + 1, &end, 16) };
	return *end == ')';
}

struct address_query query_parse(const char *text, struct pool *pool)
{
	struct address_query query = { 0 };
	char *end;

	text += strspn(text, BLANKS);
	query.offset = strtoull(text, &end, 16);
	if (!end[strspn(end, BLANKS)] || parse_glibc(text, pool, &query) ||
	    parse_sanitizer(text, pool, &query))
		return query;

	const char *plus = strrchr(text, '+');

	if (plus && !isdigit((unsigned char)plus[1 + strspn(plus + 1, BLANKS)]))
		plus = NULL;
	if (isdigit((unsigned char)*text) && !plus)
		return (struct address_query){ .offset = strtoull(text, NULL, 16) };
	return (struct address_query){ .symbol = word_before(pool, text,
							     plus ? plus : text + strlen(text)),
				       .offset = plus ? strtoull(plus + 1, NULL, 0) : 0 };
}
