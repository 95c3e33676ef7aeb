#include "heap/guard_padding.h"

/* It is no end of a string, and no address or small number however often it is repeated. */
#define PADDING 0xfd
#define PADDING_WORD (UINTPTR_MAX / 0xff * PADDING)
#define CHUNK (4 * sizeof(uintptr_t)) /* Most of the padding is written and read in these. */

void guard_padding_fill(uintptr_t at, uintptr_t end)
{
	for (; at < end && at % sizeof(at); at++)
		*(uint8_t *)at = PADDING;
	for (; end - at >= CHUNK; at += CHUNK) {
		uintptr_t *words = (uintptr_t *)at;

		words[0] = words[1] = words[2] = words[3] = PADDING_WORD;
	}
	for (; at < end; at++)
		*(uint8_t *)at = PADDING;
}

static uintptr_t skip_whole_chunks(uintptr_t at, uintptr_t end)
{
	for (; end - at >= CHUNK; at += CHUNK) {
		const uintptr_t *words = (const uintptr_t *)at;

		if (words[0] != PADDING_WORD || words[1] != PADDING_WORD ||
		    words[2] != PADDING_WORD || words[3] != PADDING_WORD)
			break;
	}
	return at;
}

uintptr_t guard_padding_find_damage(uintptr_t at, uintptr_t end)
{
	for (; at < end; at++) {
		if (at % sizeof(at) == 0)
			at = skip_whole_chunks(at, end);
		if (at < end && *(const uint8_t *)at != PADDING)
			return at;
	}
	return 0;
}
