/* A frame comes from .eh_frame. */
#include "heap/frame.h"
#include "arch/x86_64/shared/x86_call.h"

struct frame frame_at(const struct module *module, uintptr_t pc)
{
	struct frame frame = { .base = FRAME_NO_BASE };
	uint64_t target;

	if (!module->is_elf || pc - module->start < CALL_WINDOW ||
	    x86_call_before((const uint8_t *)pc - CALL_WINDOW, pc, &target) == CALL_NONE)
		return frame;
	frame_from_eh_frame(module, pc, &frame);
	/* Where a call begins is uncertain, but any byte of it serves. */
	frame.call_size = 1;
	return frame;
}
