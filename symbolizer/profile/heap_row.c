#include "profile/heap_row.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"
#define MAX_DIGITS 16

const char *heap_parse_values(const char *at, int64_t values[MAX_VALUES])
{
	static const size_t order[] = { HEAP_INUSE_OBJECTS, HEAP_INUSE_SPACE, HEAP_ALLOC_OBJECTS,
					HEAP_ALLOC_SPACE };

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		char *end;

		values[order[i]] = strtoll(at, &end, 10);
		if (end == at)
			return NULL;
		at = end + strspn(end, BLANKS);
		if (*at++ != ":[:]"[i])
			return NULL;
	}
	return at + strspn(at, BLANKS);
}

/* Returns what follows the address, or null. strtoull() is too slow for a large dump. */
static const char *parse_address(const char *at, uint64_t *address)
{
	uint64_t value = 0;

	if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;

	const char *first = at;

	/* A letter has bit 6 set, and its low bits count from 1. */
	for (; isxdigit((unsigned char)*at); at++)
		value = value << 4 | (unsigned)((*at & 15) + 9 * (*at >> 6));
	*address = value;
	return at > first && at - first <= MAX_DIGITS ? at : NULL;
}

bool heap_parse_stack(const char *at, address_list *pcs)
{
	pcs->count = 0;
	if (*at++ != '@')
		return false;
	while (at && *at)
		at = *at == ' ' || *at == '\t' ? at + 1 : parse_address(at, PUSH(*pcs));
	return at;
}
