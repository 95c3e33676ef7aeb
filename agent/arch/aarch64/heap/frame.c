/* Finds a frame's layout in .eh_frame, or else assumes that it has a frame record. */
#include "heap/frame.h"
#include "arch/aarch64/shared/aarch64_call.h"

struct frame frame_at(const struct module *module, uintptr_t pc)
{
	struct frame frame = { .base = FRAME_NO_BASE };
	uint64_t target;

	if (!module->is_elf || pc - module->start < CALL_WINDOW ||
	    aarch64_call_before((const uint8_t *)pc - CALL_WINDOW, pc, &target) == CALL_NONE)
		return frame;
	/* x29 points to a record of the caller's x29 and the return address. */
	if (!frame_from_eh_frame(module, pc, &frame))
		frame = (struct frame){ .above_fp = 16, .lr = 8, .fp = { 16 }, .grows = true };
	frame.call_size = 4;
	return frame;
}
