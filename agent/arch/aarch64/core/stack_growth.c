#include "core/machine.h"
#include "shared/instructions.h"

#define SP 31

/* The constant that a movz, and perhaps a movk, have put in the register just before `code`. */
static uint32_t constant_before(const uint8_t *code, uint32_t number)
{
	uint32_t value = 0;

	for (int back = 4; back <= MACHINE_GROWTH_CONTEXT; back += 4) {
		const uint32_t instruction = little32(code - back);

		if ((instruction & 0x5fc0001f) != (0x52800000 | number))
			continue;
		value |= (instruction >> 5 & 0xffff) << (instruction >> 17 & 16);
		if (!(instruction >> 29 & 1))
			return value;
	}
	return 0;
}

/* With -fstack-clash-protection, a loop lowers sp in steps, until it equals another register. */
static bool is_loop_step(const uint8_t *code)
{
	for (int ahead = 4; ahead <= 8; ahead += 4)
		if ((little32(code + ahead) & 0xffe0ffff) == 0xeb2063ff) /* cmp sp, xN */
			return true;
	return false;
}

int32_t machine_stack_growth(const uint8_t *code)
{
	const uint32_t instruction = little32(code);
	const bool is_shifted = instruction >> 22 & 1;

	if ((instruction & 0xff8003ff) == 0x910003ff || instruction == 0xd65f03c0) /* add sp; ret */
		return -1;
	if ((instruction & 0xffe0ffff) == 0xcb2063ff) /* sub sp, sp, xN */
		return (int32_t)constant_before(code, instruction >> 16 & 31);
	/* sub from sp: into sp, or into the register at which such a loop ends. */
	if ((instruction & 0xff8003e0) != 0xd10003e0 ||
	    ((instruction & 31) == SP ? is_loop_step(code) : !is_shifted))
		return 0;
	return (int32_t)((instruction >> 10 & 0xfff) << 12 * is_shifted);
}
