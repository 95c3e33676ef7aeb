#include "profile/heap_row.h"

#include <ctype.h>
#include <endian.h>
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

/* Converts eight characters at once, if all are digits or the letters a to f. */
static bool parse_eight(const char *at, uint64_t *value)
{
	const uint64_t each = 0x0101010101010101u;
	uint64_t text;

	memcpy(&text, at, sizeof(text));
	text = be64toh(text);

	/* A letter has bit 6 set, and its low bits count from 1. */
	uint64_t digits = ((text & 15 * each) + 9 * (text >> 6 & each)) & 15 * each;
	const uint64_t letters = (digits + 6 * each) >> 4 & each;

	/* They are valid if writing them gives the same text. */
	if (digits + '0' * each + ('a' - '9' - 1) * letters != text)
		return false;
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ffu;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffffu;
	*value = (uint32_t)(digits | digits >> 16);
	return true;
}

/* Returns what follows the address, or null. strtoull() is too slow for a large dump. */
static const char *parse_address(const char *at, const char *end, uint64_t *address)
{
	uint64_t value = 0;

	if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;

	const char *first = at;

	if (end - at >= 8 && parse_eight(at, &value))
		at += 8;
	for (; isxdigit((unsigned char)*at); at++)
		value = value << 4 | (unsigned)((*at & 15) + 9 * (*at >> 6));
	*address = value;
	return at > first && at - first <= MAX_DIGITS ? at : NULL;
}

bool heap_parse_stack(const char *at, address_list *pcs)
{
	const char *end = at + strlen(at);

	pcs->count = 0;
	if (*at++ != '@')
		return false;
	while (at && *at)
		at = *at == ' ' || *at == '\t' ? at + 1 : parse_address(at, end, PUSH(*pcs));
	return at;
}
