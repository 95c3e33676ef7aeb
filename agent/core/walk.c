#include "core/walk.h"

static uintptr_t known_register(const struct snapshot *snapshot, unsigned number)
{
	return snapshot->known >> number & 1 ? snapshot->registers[number] : 0;
}

struct walk_frame walk_start(const struct snapshot *snapshot)
{
	const uint8_t frame_registers[] = { MACHINE_FRAME_POINTERS };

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
			walk_make_rule(walk, elf, frame, rule);
	}
	return rule;
}

static void restore(struct walk *walk, uintptr_t base, int32_t offset, uintptr_t *value)
{
	if (offset != WALK_NOT_SAVED && !walk->read_stack(walk, base + (uintptr_t)offset, value))
		*value = 0;
}

struct walk_rule walk_call_before(struct walk *walk, uintptr_t lr)
{
	return lr ? *rule_at(walk, &(struct walk_frame){ .pc = lr }) : (struct walk_rule){ 0 };
}

bool walk_step(struct walk *walk, struct walk_frame *frame)
{
	const struct walk_rule rule = *rule_at(walk, frame);
	struct walk_frame caller = *frame;
	uintptr_t base = rule.base == WALK_BASE_SP ? frame->sp : frame->fp[rule.base];

	if (!rule.unwinds || !base)
		return false;
	caller.pc = frame->lr;
	caller.lr = 0;
	caller.interrupted = false;
	restore(walk, base, rule.lr, &caller.pc);
	restore(walk, base, rule.fp[0], &caller.fp[0]);
	restore(walk, base, rule.fp[1], &caller.fp[1]);
	caller.pc &= machine_code_mask();
	caller.sp = base + (uintptr_t)rule.caller_sp;
	if (!caller.pc || caller.sp < frame->sp + !frame->interrupted ||
	    (frame->interrupted && !walk_settle_first_caller(walk, frame, &rule, &caller)) ||
	    !rule_at(walk, &caller)->follows_call)
		return false;
	*frame = caller;
	return true;
}
