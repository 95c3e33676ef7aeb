#include "arch/arm/shared/arm_call.h"

#define MOV_LR_PC 0x01a0e00f

uint32_t thumb_branch_offset(uint32_t first, uint32_t second)
{
	uint32_t sign = first >> 10 & 1;
	uint32_t i1 = ~(second >> 13 ^ sign) & 1, i2 = ~(second >> 11 ^ sign) & 1;

	return sign_extend(sign << 24 | i1 << 23 | i2 << 22 | (first & 0x3ff) << 12 |
				   (second & 0x7ff) << 1,
			   25);
}

uint32_t arm_branch_offset(uint32_t instruction)
{
	uint32_t half = instruction >> 28 == 15 ? instruction >> 23 & 2 : 0;

	return sign_extend(instruction << 2, 26) | half;
}

static enum call_kind thumb_call(uint32_t first, uint32_t second, uint32_t next, uint32_t *target)
{
	if ((first & 0xf800) == 0xf000 && (second & 0xc000) == 0xc000) {
		*target = next + thumb_branch_offset(first, second);
		*target = second & 0x1000 ? *target | 1 : *target & ~3u;
		return CALL_DIRECT;
	}
	return (second & 0xff87) == 0x4780 ? CALL_INDIRECT : CALL_NONE;
}

enum call_kind arm_call_before(const uint8_t *code, uint32_t return_address, uint32_t *target)
{
	uint32_t last = little32(code + 4);
	bool exchange = last >> 25 == 0x7d;

	if (return_address & 1)
		return thumb_call(last & 0xffff, last >> 16, return_address - 1, target);
	if (return_address & 2)
		return CALL_NONE;
	if (exchange || (last & 0x0f000000) == 0x0b000000) {
		*target = (return_address + 4 + arm_branch_offset(last)) | exchange;
		return CALL_DIRECT;
	}
	/* Before ARMv5 an indirect call was `mov lr, pc` and then any jump. */
	if ((last & 0x0ffffff0) == 0x012fff30 || (little32(code) & 0x0fffffff) == MOV_LR_PC)
		return CALL_INDIRECT;
	return CALL_NONE;
}
