#include "addr2line/query.h"

#include <ctype.h>
#include <string.h>

#include "addr2line/log_frames.h"

#define BLANKS " \t"

/* A log's line often starts with a number too, so only what follows an address in a list of them,
 * or in the output of nm, is let pass. */
static bool may_follow_address(const char *text, const char *end)
{
	const char *rest = end + strspn(end, BLANKS);

	if (!*rest || (rest > end && *rest == '#') || (strchr(",;:", *rest) && !rest[1]))
		return true;
	return end - text >= 8 && rest == end + 1 && strchr("tTwWi", *rest) && rest[1] == ' ';
}

/* SYMBOL or SYMBOL+OFFSET, and nothing else. A row of one of our reports may have figures before
 * its LIBRARY+OFFSET. */
static struct address_query parse_symbol(const char *text, struct pool *pool)
{
	const char *plus = strrchr(text, '+');
	const char *digits = plus ? plus + 1 + strspn(plus + 1, BLANKS) : "";
	const char *name_end = isdigit((unsigned char)*digits) ? plus : text + strlen(text);
	char *end = (char *)name_end;
	const uint64_t offset = name_end == plus ? strtoull(digits, &end, 0) : 0;
	const char *name = text + (name_end == plus ? strspn(text, "0123456789.%- \t") : 0);

	while (name > text && !strchr(BLANKS, name[-1]))
		name--;

	const size_t length = MIN(strcspn(name, BLANKS), (size_t)(name_end - MIN(name, name_end)));
	const char *mark = *end == '@' ? end + 1 : NULL;

	end += mark ? strcspn(end, BLANKS) : 0;
	if (!length || name + length + strspn(name + length, BLANKS) < name_end ||
	    end[strspn(end, BLANKS)])
		return (struct address_query){ 0 };
	return (struct address_query){
		.kind = QUERY_LINKED,
		.symbol = pool_intern_bytes(pool, name, length),
		.offset = offset,
		.build_mark = mark ? pool_intern_bytes(pool, mark, (size_t)(end - mark)) : NULL
	};
}

struct address_query query_parse(const char *text, struct pool *pool)
{
	struct address_query query = { .kind = QUERY_LINKED };
	char *end;

	text += strspn(text, BLANKS);
	query.offset = strtoull(text, &end, 16);
	if (isxdigit((unsigned char)*text) && may_follow_address(text, end) &&
	    (isdigit((unsigned char)*text) || !end[strspn(end, BLANKS)]))
		return query;
	return log_frame_parse(text, pool, &query) ? query : parse_symbol(text, pool);
}
