/* Unwinds with .ARM.exidx. */
#include "arch/arm/shared/arm_call.h"
#include "arch/arm/shared/ehabi.h"
#include "core/walk.h"

static const uint8_t frame_registers[2] = { MACHINE_FRAME_POINTERS };

static bool read_word(void *peek, uint32_t address, uint32_t *word)
{
	return peek_read(peek, address, word, sizeof(*word));
}

/* Whether the instruction moves sp or returns, so that the frame is not as the tables say. */
static bool changes_frame(uint32_t code, bool thumb)
{
	const uint32_t first = code & 0xffff, second = code >> 16;

	if (!thumb)
		return (code & 0x0c2f0000) == 0x082d0000 ||        /* ldm or stm sp! */
		       (code & 0x0c2f0000) == 0x0c2d0000 ||        /* vpush or vpop */
		       (code & 0x0c0f0000) == 0x040d0000 ||        /* ldr or str at sp */
		       (code & 0x0c00f000) == 0x0000d000 ||        /* Arithmetic into sp */
		       (code & 0x0fffffff) == 0x012fff1e ||        /* bx lr */
		       code >> 24 == 0xea;                         /* b */
	return (first & 0xff00) == 0xb000 ||                       /* add or sub sp */
	       (first & 0xf600) == 0xb400 ||                       /* push or pop */
	       first == 0x4770 ||                                  /* bx lr */
	       (first & 0xfd87) == 0x4485 ||                       /* add or mov sp, register */
	       (first & 0xfa2f) == 0xe82d ||                       /* ldm, stm, vpush or vpop */
	       first == 0xf85d || first == 0xf84d ||               /* ldr or str at sp */
	       (first >= 0xe800 && (second & 0x8f00) == 0x0d00) || /* Arithmetic into sp */
	       ((first & 0xf800) == 0xf000 && (second & 0xd000) == 0x9000); /* b.w */
}

static int32_t slot(const struct ehabi_rule *found, unsigned number)
{
	return found->saved >> number & 1 ? found->slots[number] : WALK_NOT_SAVED;
}

void walk_make_rule(struct walk *walk, const struct loaded_elf *elf, const struct walk_frame *frame,
		    struct walk_rule *rule)
{
	struct ehabi_tables tables = { read_word, (void *)walk->peek, elf->unwind_index,
				       elf->index_size };
	uint32_t address = frame->pc & ~1u, target = 0;
	uint8_t code[CALL_WINDOW];
	struct ehabi_rule found;

	if (frame->interrupted) {
		if (!peek_read(walk->peek, address, code, 4) ||
		    changes_frame(little32(code), frame->pc & 1))
			return;
	} else {
		if (!peek_read(walk->peek, address - sizeof(code), code, sizeof(code)) ||
		    arm_call_before(code, frame->pc, &target) == CALL_NONE)
			return;
		rule->follows_call = true;
		rule->callee = target & ~1u;
		address--;
	}
	if (!ehabi_find(&tables, address, &found))
		return;
	rule->function = found.start;
	rule->caller_sp = found.caller_sp;
	rule->lr = slot(&found, found.saved >> 15 ? 15 : MACHINE_LR);
	rule->base = WALK_BASE_SP;
	for (uint8_t i = 0; i < 2; i++) {
		rule->fp[i] = slot(&found, frame_registers[i]);
		if (found.base == frame_registers[i])
			rule->base = i;
	}
	rule->unwinds = rule->base != WALK_BASE_SP || found.base == MACHINE_SP;
}

/*
 * An interrupted function may not have built its frame yet, and then the slot for lr holds a stale
 * address. So the slot is rejected if the call before it leads to another function in this file, or
 * if the call before lr explains the pc better.
 */
bool walk_settle_first_caller(struct walk *walk, const struct walk_frame *frame,
			      const struct walk_rule *rule, struct walk_frame *caller)
{
	if (frame->lr == caller->pc)
		return true;

	const uintptr_t file = rule->file, function = rule->function, reach = frame->pc - function;
	struct walk_rule by_slot = walk_call_before(walk, caller->pc),
			 by_lr = walk_call_before(walk, frame->lr);

	if (by_slot.callee && by_slot.file == file && by_slot.callee - function > reach)
		return false;
	return by_lr.callee - function > reach ||
	       (by_slot.file == file && by_lr.callee < by_slot.callee);
}
