/* Finds a frame's layout in .ARM.exidx, or else from the nearest prologue before the call. */
#include "arch/arm/heap/prologue.h"
#include "arch/arm/shared/arm_call.h"
#include "arch/arm/shared/ehabi.h"

static bool read_word(void *source, uint32_t address, uint32_t *word)
{
	(void)source;
	if (address % sizeof(*word) || !sys_readable(address))
		return false;
	*word = *(const uint32_t *)address;
	return true;
}

static uint32_t slot(const struct ehabi_rule *rule, unsigned number)
{
	return rule->saved >> number & 1 ? (uint32_t)(rule->caller_sp - rule->slots[number]) : 0;
}

static bool from_tables(const struct loaded_elf *elf, uintptr_t address, struct frame *frame)
{
	struct ehabi_tables tables = { read_word, NULL, elf->unwind_index, elf->index_size };
	struct ehabi_rule rule;

	if (!ehabi_find(&tables, address, &rule) || !slot(&rule, MACHINE_LR))
		return false;
	if (rule.base == MACHINE_SP)
		frame->size = (uint32_t)rule.caller_sp;
	else if (rule.base == 7 || rule.base == 11)
		frame->base = rule.base == 11;
	else
		return false;
	frame->grows = rule.base != MACHINE_SP;
	frame->above_fp = rule.caller_sp;
	frame->lr = slot(&rule, MACHINE_LR);
	frame->fp[0] = slot(&rule, 7);
	frame->fp[1] = slot(&rule, 11);
	return true;
}

struct frame frame_at(const struct module *module, uintptr_t pc)
{
	struct frame frame = { .base = FRAME_NO_BASE };
	uintptr_t address = pc & ~1u;
	uint32_t target;

	if (!module->is_elf || address - module->start < CALL_WINDOW)
		return frame;

	enum call_kind call = arm_call_before((const uint8_t *)address - CALL_WINDOW, pc, &target);

	if (call == CALL_NONE)
		return frame;
	frame.call_size = pc & 1 && call == CALL_INDIRECT ? 2 : 4;
	if (!from_tables(&module->elf, address - 1, &frame))
		prologue_find(module, address - frame.call_size, pc & 1, &frame);
	frame.is_measured = true;
	return frame;
}
