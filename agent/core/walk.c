#include "core/walk.h"

static inline __attribute__((always_inline)) uintptr_t
known_register(const struct snapshot *snapshot, unsigned number)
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
				    .interrupted = true,
				    .rule = NULL };
}

static __attribute__((noinline)) const struct walk_rule *
make_rule(struct walk *walk, const struct walk_frame *frame, struct walk_rule *rule, uintptr_t key)
{
	const struct loaded_elf *elf = walk->find_code(walk, frame->pc);

	*rule = (struct walk_rule){ .key = key, .file = elf ? elf->program_headers : 0 };
	if (elf)
		walk_make_rule(walk, elf, frame, rule);
	return rule;
}

/* The result lasts until the next call. */
static const struct walk_rule *rule_at(struct walk *walk, const struct walk_frame *frame)
{
	uintptr_t key = frame->interrupted ? ~frame->pc : frame->pc;
	struct walk_rule *rule =
		&walk->rules[((uint32_t)key * 0x9e3779b1u >> 16) & walk->rule_mask];

	return rule->key == key ? rule : make_rule(walk, frame, rule, key);
}

static inline __attribute__((always_inline)) void restore(struct walk *walk, uintptr_t base,
							  int32_t offset, uintptr_t *value)
{
	if (offset != WALK_NOT_SAVED)
		*value = walk->read_stack(walk, base + (uintptr_t)offset);
}

struct walk_rule walk_call_before(struct walk *walk, uintptr_t lr)
{
	return lr ? *rule_at(walk, &(struct walk_frame){ .pc = lr }) : (struct walk_rule){ 0 };
}

bool walk_step(struct walk *walk, struct walk_frame *frame)
{
	const struct walk_rule *rule = frame->rule ?: rule_at(walk, frame);
	const uintptr_t base = rule->base == WALK_BASE_SP ? frame->sp : frame->fp[rule->base];
	const uintptr_t sp = base + (uintptr_t)rule->caller_sp;
	const bool is_first = frame->interrupted;
	struct walk_frame first;

	if (!rule->unwinds || !base || sp < frame->sp + !is_first)
		return false;
	if (is_first)
		first = *frame;
	frame->sp = sp;
	frame->pc = frame->lr;
	frame->lr = 0;
	frame->interrupted = false;
	restore(walk, base, rule->fp[0], &frame->fp[0]);
	restore(walk, base, rule->fp[1], &frame->fp[1]);
	restore(walk, base, rule->lr, &frame->pc);
	frame->pc &= machine_code_mask();
	if (!frame->pc || (is_first && !walk_settle_first_caller(walk, &first, rule, frame)))
		return false;
	frame->rule = rule_at(walk, frame);
	return frame->rule->follows_call;
}
