/* Unwinds with .eh_frame. */
#include "arch/x86_64/shared/x86_call.h"
#include "core/eh_frame_own.h"
#include "core/walk.h"

static bool read_tables(const void *peek, uintptr_t address, void *out, size_t size)
{
	return peek_read(peek, address, out, size);
}

void walk_make_rule(struct walk *walk, const struct loaded_elf *elf, const struct walk_frame *frame,
		    struct walk_rule *rule)
{
	const struct eh_tables tables = eh_tables_of(elf->unwind_index, read_tables, walk->peek);
	uint8_t code[CALL_WINDOW];
	struct eh_rule found;

	if (!frame->interrupted) {
		if (!peek_read(walk->peek, frame->pc - sizeof(code), code, sizeof(code)))
			return;
		rule->follows_call = x86_call_before(code, frame->pc, &rule->callee) != CALL_NONE;
	}
	if (!eh_frame_find(&tables, frame->pc - !frame->interrupted, &found) ||
	    found.base == EH_OTHER_BASE || found.caller_sp <= 0 || !eh_is_slot(found.lr))
		return;
	rule->unwinds = true;
	rule->base = found.base == EH_SP ? WALK_BASE_SP : 0;
	rule->caller_sp = found.caller_sp;
	rule->lr = found.caller_sp + found.lr;
	rule->fp[0] = rule->fp[1] = WALK_NOT_SAVED;
	/* Tables still name a slot that an epilogue has already popped. */
	if (eh_is_slot(found.fp) && found.caller_sp + found.fp >= 0)
		rule->fp[0] = found.caller_sp + found.fp;
}

/* The tables are exact at every instruction. */
bool walk_settle_first_caller(struct walk *walk, const struct walk_frame *frame,
			      const struct walk_rule *rule, struct walk_frame *caller)
{
	(void)walk, (void)frame, (void)rule, (void)caller;
	return true;
}
