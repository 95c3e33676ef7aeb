/* Nothing says whether the code is ARM or Thumb, so it is read as both. */
#include "core/machine.h"
#include "shared/instructions.h"

#define PROBE_STEP 4096

/* With -fstack-clash-protection, alloca is a loop that takes a page and stores to its last word. */
static bool is_loop_step(const uint8_t *code)
{
	for (int ahead = 4; ahead <= 12; ahead += 2)
		if (little16(code + ahead) % PROBE_STEP == PROBE_STEP - 4)
			return true;
	return false;
}

int32_t machine_stack_growth(const uint8_t *code)
{
	const uint32_t first = little16(code), second = little16(code + 2);
	const uint32_t operation = first & 0xf8ef;
	uint32_t bits = first & 0xff, rotation = first >> 7 & 30;

	if (first >> 8 == 0xbd || first == 0xe8bd) /* pop */
		return -1;
	if ((second & 0x8f00) == 0x0d00 && (operation == 0xf00d || operation == 0xf0ad)) {
		if (operation == 0xf00d)
			return -1;
		bits = (first & 0x400) << 1 | (second & 0x7000) >> 4 | (second & 0xff);
		if (first & 0x200 || bits < 0x400)
			return (int32_t)bits;
		rotation = bits >> 7;
		bits = (bits & 0x7f) | 0x80;
	} else if ((uintptr_t)code % 4 || first >> 12 != 0xd) {
		return 0;
	} else if (second != 0xe24d) {
		return -(second == 0xe28d);
	}
	bits = bits >> rotation | bits << (-rotation & 31);
	return bits == PROBE_STEP && is_loop_step(code) ? 0 : (int32_t)bits;
}
