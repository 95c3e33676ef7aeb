/* Instructions have no fixed length, so these are sought at every byte. */
#include "core/machine.h"
#include "shared/instructions.h"

/* A loop that probes the stack has a sub of this size, which is counted by itself. */
#define PROBE_STEP 4096

int32_t machine_stack_growth(const uint8_t *code)
{
	const uint32_t start = little32(code);

	if ((start & 0xffff) == 0xc3c9) /* leave; ret */
		return -1;
	switch (start & 0xffffff) {
	case 0xc48148: /* add $N, %rsp */
		return -1;
	case 0xec8148: /* sub $N, %rsp */
		return (int32_t)little32(code + 3);
	case 0xeb8149: /* sub $N, %r11, after mov %rsp, %r11: where clang's loop ends */
		return little32(code - 3) == 0x49e38949 ? (int32_t)(little32(code + 3) - PROBE_STEP)
							: 0;
	case 0xc42948: /* sub %rax, %rsp, after mov $N, %eax and a call that probes */
		return code[-10] == 0xb8 && code[-5] == 0xe8 ? (int32_t)little32(code - 9) : 0;
	default: /* lea -N(%rsp), %r11: where gcc's loop ends */
		return start == 0x249c8d4c ? (int32_t)(-little32(code + 4) - PROBE_STEP) : 0;
	}
}
