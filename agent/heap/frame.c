#include "heap/frame.h"

#include "core/eh_frame_own.h"
#include "core/extent.h"

/* `source` points to the last page that was found readable. */
static bool read_loaded(const void *source, uintptr_t address, void *out, size_t size)
{
	uintptr_t *page = (uintptr_t *)source;

	if (page_of(address) != *page && !sys_readable(address))
		return false;
	*page = page_of(address);
	__builtin_memcpy(out, (const void *)address, size);
	return true;
}

bool frame_from_eh_frame(const struct module *module, uintptr_t pc, struct frame *frame)
{
	uintptr_t page = UINTPTR_MAX;
	const struct eh_tables tables = eh_tables_of(module->elf.unwind_index, read_loaded, &page);
	struct eh_rule rule;

	if (!eh_frame_find(&tables, pc - 1, &rule))
		return false;
	frame->is_outermost = rule.lr == EH_UNDEFINED;
	if (rule.base == EH_OTHER_BASE || rule.caller_sp <= 0 || !eh_is_slot(rule.lr))
		return true;
	/*
	 * sp is never above the frame pointer, so this is also the minimum size of a frame with
	 * one.
	 */
	frame->size = (uint32_t)rule.caller_sp;
	frame->above_fp = rule.caller_sp;
	frame->lr = (uint32_t)-rule.lr;
	frame->fp[0] = eh_is_slot(rule.fp) ? (uint32_t)-rule.fp : 0;
	frame->base = rule.base == EH_FRAME_POINTER ? 0 : FRAME_NO_BASE;
	frame->grows = rule.base == EH_FRAME_POINTER;
	frame->is_measured = true;
	return true;
}
