#include "profile/heap_row.h"

#include <string.h>

#define BLANKS " \t"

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

bool heap_parse_stack(const char *at, address_list *pcs)
{
	char *end;

	pcs->count = 0;
	if (*at++ != '@')
		return false;
	for (uint64_t pc = strtoull(at, &end, 16); end != at; pc = strtoull(at, &end, 16)) {
		*PUSH(*pcs) = pc;
		at = end;
	}
	return !*at;
}
