/* Finds a frame's layout in .eh_frame. */
#include "heap/frame.h"
#include "arch/x86_64/shared/x86_call.h"

struct frame frame_at(const struct module *module, uintptr_t pc)
{
	struct frame frame = { .base = FRAME_NO_BASE };

	if (module->is_elf && pc - module->start >= CALL_WINDOW)
		frame.call_size = x86_call_size((const uint8_t *)pc - CALL_WINDOW);
	if (frame.call_size)
		frame_from_eh_frame(module, pc, &frame);
	return frame;
}
