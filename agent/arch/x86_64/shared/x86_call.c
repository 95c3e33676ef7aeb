#include "arch/x86_64/shared/x86_call.h"

#define CALL_RELATIVE 0xe8
#define CALL_RELATIVE_SIZE 5
#define LONGEST_CALL 7 /* Without prefixes. */

/* Whether the last `length` bytes are FF /2, with a ModR/M byte that explains that length. */
static bool is_indirect_call(const uint8_t *end, int length)
{
	const unsigned modrm = end[1 - length], mode = modrm >> 6, base = modrm & 7;
	const bool indexed = mode != 3 && base == 4;
	const bool absolute =
		mode == 0 && (indexed && length > 2 ? end[2 - length] & 7 : base) == 5;
	const int displacement = mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0;

	return end[-length] == 0xff && (modrm >> 3 & 7) == 2 &&
	       length == 2 + indexed + displacement;
}

enum call_kind x86_call_before(const uint8_t *code, uint64_t return_address, uint64_t *target)
{
	const uint8_t *end = code + CALL_WINDOW;

	/* The operand of `mov -0x18(%rbp), %rdx` is an E8 too. Where both kinds of call fit, a
	 * direct one is believed only if it spans less than 16 MiB. */
	for (int length = 2; length <= LONGEST_CALL; length++)
		if (is_indirect_call(end, length) &&
		    (end[-CALL_RELATIVE_SIZE] != CALL_RELATIVE || (end[-1] && end[-1] != 0xff)))
			return CALL_INDIRECT;
	if (end[-CALL_RELATIVE_SIZE] != CALL_RELATIVE)
		return CALL_NONE;
	*target = return_address + (uint64_t)(int32_t)little32(end - 4);
	return CALL_DIRECT;
}

uint8_t x86_call_size(const uint8_t *code)
{
	const uint8_t *end = code + CALL_WINDOW;

	for (uint8_t length = 2; length <= LONGEST_CALL; length++)
		if (is_indirect_call(end, length) ||
		    (length == CALL_RELATIVE_SIZE && end[-length] == CALL_RELATIVE))
			return length;
	return 0;
}
