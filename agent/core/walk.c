#include "core/walk.h"

#include "shared/arm_call.h"
#include "shared/ehabi.h"

#define BASE_SP 2

#ifdef __arm__

static const uint8_t frame_registers[2] = { 7, 11 };

static bool read_word(void *peek, uint32_t address, uint32_t *word)
{
	return peek_read(peek, address, word, sizeof(*word));
}

/* Whether the instruction moves sp or returns, so that the frame is not as the tables say. */
static bool changes_frame(uint32_t code, bool thumb)
{
	uint32_t first = code & 0xffff;

	if (!thumb)
		return (code & 0x0c2f0000) == 0x082d0000 || (code & 0x0c2f0000) == 0x0c2d0000 ||
		       (code & 0x0c0f0000) == 0x040d0000 || (code & 0x0c00f000) == 0x0000d000 ||
		       (code & 0x0fffffff) == 0x012fff1e || code >> 24 == 0xea;
	return (first & 0xff00) == 0xb000 || (first & 0xf600) == 0xb400 || first == 0x4770 ||
	       (first & 0xfd87) == 0x4485 || (first & 0xfa2f) == 0xe82d || first == 0xf85d ||
	       first == 0xf84d || (first >= 0xe800 && (code >> 16 & 0x8f00) == 0x0d00) ||
	       ((first & 0xf800) == 0xf000 && (code >> 16 & 0xd000) == 0x9000);
}

static int32_t slot(const struct ehabi_rule *found, unsigned number)
{
	return found->saved >> number & 1 ? found->slots[number] : WALK_NOT_SAVED;
}

static void make_rule(struct walk *walk, const struct loaded_elf *elf,
		      const struct walk_frame *frame, struct walk_rule *rule)
{
	struct ehabi_tables tables = { read_word, (void *)walk->peek, elf->unwind_index,
				       elf->index_size };
	uint32_t address = frame->pc & ~1u, target = 0;
	uint8_t code[ARM_CALL_WINDOW];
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
	rule->base = BASE_SP;
	for (uint8_t i = 0; i < 2; i++) {
		rule->fp[i] = slot(&found, frame_registers[i]);
		if (found.base == frame_registers[i])
			rule->base = i;
	}
	rule->unwinds = rule->base != BASE_SP || found.base == MACHINE_SP;
}

#else

static const uint8_t frame_registers[2] = { MACHINE_FP, MACHINE_FP };

static void make_rule(struct walk *walk, const struct loaded_elf *elf,
		      const struct walk_frame *frame, struct walk_rule *rule)
{
	uint32_t call;

	(void)elf;
	if (!frame->interrupted) {
		if (!peek_read(walk->peek, frame->pc - 4, &call, sizeof(call)))
			return;
		if (call >> 26 == 0x25)
			rule->callee =
				frame->pc - 4 + (uintptr_t)(int32_t)sign_extend(call << 2, 28);
		rule->follows_call = rule->callee || (call & 0xfefff000) == 0xd63f0000;
	}
	rule->unwinds = true;
	rule->caller_sp = 16;
	rule->lr = 8;
	rule->fp[1] = WALK_NOT_SAVED;
}

#endif

static uintptr_t known_register(const struct snapshot *snapshot, unsigned number)
{
	return snapshot->known >> number & 1 ? snapshot->registers[number] : 0;
}

struct walk_frame walk_start(const struct snapshot *snapshot)
{
	return (struct walk_frame){ .pc = snapshot->pc | (snapshot->flags & SAMPLE_THUMB),
				    .sp = snapshot->sp,
				    .lr = known_register(snapshot, MACHINE_LR) &
					  machine_code_mask(),
				    .fp = { known_register(snapshot, frame_registers[0]),
					    known_register(snapshot, frame_registers[1]) },
				    .interrupted = true };
}

/* The result lasts until the next call. */
static const struct walk_rule *rule_at(struct walk *walk, const struct walk_frame *frame)
{
	uintptr_t key = frame->interrupted ? ~frame->pc : frame->pc;
	struct walk_rule *rule =
		&walk->rules[((uint32_t)key * 0x9e3779b1u >> 16) & walk->rule_mask];

	if (rule->key != key) {
		const struct loaded_elf *elf = walk->find_code(walk, frame->pc);

		*rule = (struct walk_rule){ .key = key, .file = elf ? elf->program_headers : 0 };
		if (elf)
			make_rule(walk, elf, frame, rule);
	}
	return rule;
}

static void restore(struct walk *walk, uintptr_t base, int32_t offset, uintptr_t *value)
{
	if (offset != WALK_NOT_SAVED && !walk->read_stack(walk, base + (uintptr_t)offset, value))
		*value = 0;
}

static struct walk_rule call_before(struct walk *walk, uintptr_t lr)
{
	return lr ? *rule_at(walk, &(struct walk_frame){ .pc = lr }) : (struct walk_rule){ 0 };
}

#ifdef __arm__

/* An interrupted function may not have built its frame yet, so that its slot holds a stale
 * address. That is in doubt unless its call explains the pc, and lr's does so no better. */
static bool settle_first_caller(struct walk *walk, const struct walk_frame *frame,
				const struct walk_rule *rule, struct walk_frame *caller)
{
	struct walk_rule by_slot = call_before(walk, caller->pc),
			 by_lr = call_before(walk, frame->lr);
	uintptr_t reach = frame->pc - rule->function;

	if (frame->lr == caller->pc)
		return true;
	if (by_slot.callee && by_slot.file == rule->file && by_slot.callee - rule->function > reach)
		return false;
	return by_lr.callee - rule->function > reach ||
	       (by_slot.file == rule->file && by_lr.callee < by_slot.callee);
}

#else

/* A leaf has no frame record, and its caller is in lr. In other functions, lr points to the
 * function itself once a call has returned. With no function bounds, distance must tell. */
static bool settle_first_caller(struct walk *walk, const struct walk_frame *frame,
				const struct walk_rule *rule, struct walk_frame *caller)
{
	const uintptr_t near = 1024;
	struct walk_rule by_lr = call_before(walk, frame->lr);
	bool called = frame->pc - by_lr.callee < near &&
		      frame->lr - by_lr.callee > frame->pc - by_lr.callee;

	if (frame->lr == caller->pc || !by_lr.follows_call)
		return true;
	if (called || by_lr.file != rule->file)
		*caller = (struct walk_frame){ .pc = frame->lr,
					       .sp = frame->sp,
					       .fp = { frame->fp[0] } };
	return caller->pc == frame->lr || frame->pc - frame->lr + near < 2 * near;
}

#endif

bool walk_step(struct walk *walk, struct walk_frame *frame)
{
	const struct walk_rule rule = *rule_at(walk, frame);
	struct walk_frame caller = { .pc = frame->lr, .fp = { frame->fp[0], frame->fp[1] } };
	uintptr_t base = rule.base == BASE_SP ? frame->sp : frame->fp[rule.base];

	if (!rule.unwinds || !base)
		return false;
	restore(walk, base, rule.lr, &caller.pc);
	restore(walk, base, rule.fp[0], &caller.fp[0]);
	restore(walk, base, rule.fp[1], &caller.fp[1]);
	caller.pc &= machine_code_mask();
	caller.sp = base + (uintptr_t)rule.caller_sp;
	if (!caller.pc || caller.sp < frame->sp + !frame->interrupted ||
	    (frame->interrupted && !settle_first_caller(walk, frame, &rule, &caller)) ||
	    !rule_at(walk, &caller)->follows_call)
		return false;
	*frame = caller;
	return true;
}
