/* Unwinds by following frame records. */
#include "arch/aarch64/shared/aarch64_call.h"
#include "core/walk.h"

void walk_make_rule(struct walk *walk, const struct loaded_elf *elf, const struct walk_frame *frame,
		    struct walk_rule *rule)
{
	uint8_t code[CALL_WINDOW];

	(void)elf;
	if (!frame->interrupted) {
		if (!peek_read(walk->peek, frame->pc - sizeof(code), code, sizeof(code)))
			return;
		rule->follows_call =
			aarch64_call_before(code, frame->pc, &rule->callee) != CALL_NONE;
	}
	rule->unwinds = true;
	rule->caller_sp = 16;
	rule->lr = 8;
	rule->fp[1] = WALK_NOT_SAVED;
}

/*
 * A leaf has no frame record, and its caller is in lr. In any other function, lr points into the
 * function itself once a call has returned. The board has no function bounds, so it tells the two
 * cases apart by distance.
 */
bool walk_settle_first_caller(struct walk *walk, const struct walk_frame *frame,
			      const struct walk_rule *rule, struct walk_frame *caller)
{
	const uintptr_t near = 1024, file = rule->file;
	struct walk_rule by_lr = walk_call_before(walk, frame->lr);
	bool called = frame->pc - by_lr.callee < near &&
		      frame->lr - by_lr.callee > frame->pc - by_lr.callee;

	if (frame->lr == caller->pc || !by_lr.follows_call)
		return true;
	if (called || by_lr.file != file)
		*caller = (struct walk_frame){ .pc = frame->lr,
					       .sp = frame->sp,
					       .fp = { frame->fp[0] } };
	return caller->pc == frame->lr || frame->pc - frame->lr + near < 2 * near;
}
