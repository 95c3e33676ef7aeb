/* The frames that no rule describes, beyond which a walk starts with new registers. */
#include "unwind/walk.h"

#define ARM_MODE_BITS 0x1f
#define ARM_USER_MODE 0x10
#define ARM_THUMB_STATE 0x20

/* Only a snapshot of all of a stack has ARM's status register. Any other holds addresses alone. */
static void read_status(const struct walk *walk, uint64_t address, struct address_key *key)
{
	uint64_t status;

	if (!walk->arch->thumb_bit || !walk->has_all_of_stack ||
	    !walk->memory->read_word(walk->memory, address, &status) ||
	    (status & ARM_MODE_BITS) != ARM_USER_MODE)
		return;
	key->mode = status & ARM_THUMB_STATE ? MODE_THUMB : MODE_PLAIN;
	key->flags = (uint8_t)(status >> 28 & 15);
}

enum ending walk_cross_signal_frame(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	uint64_t saved = walk->sp + walk->info->sigreturn->registers_at;
	struct address_key key = { 0, arch->thumb_bit ? MODE_UNKNOWN : MODE_PLAIN, true,
				   FLAGS_UNKNOWN };
	struct registers frame = { 0 };
	struct stack_memory *memory = walk->memory;

	for (unsigned i = 0; i < arch->signal_register_count; i++, saved += arch->word_size) {
		const unsigned number = arch->signal_registers[i];

		if (memory->read_word(memory, saved, &frame.values[number]))
			frame.known |= 1u << number;
	}
	if (!memory->read_word(memory, saved, &key.pc)) {
		walk->ran_out = saved > memory->last_address;
		return ENDING_NOT_SAVED;
	}
	read_status(walk, saved + arch->word_size, &key);
	/* A handler on an alternate stack can lie above the stack that it has interrupted. */
	if (frame.values[arch->sp] >= walk->unwinder->frames.at->sp) {
		if (frame.known >> arch->sp & 1 && frame.values[arch->sp] <= walk->sp)
			return ENDING_DOUBT;
	} else if (walk->has_all_of_stack && !walk->has_gone_down) {
		walk->has_gone_down = true;
	} else {
		frame.known &= ~(1u << arch->sp);
	}
	walk->info = info_at(walk, key);
	walk->key = key;
	*walk->from_signal = frame;
	walk->interrupted = walk->from_signal;
	walk->sp = frame.values[arch->sp];
	walk->spent = 0;
	walk->unwinder->applied.count = 0;
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	return walk->info || walk->has_all_of_stack ? ENDING_WHOLE : ENDING_DOUBT;
}

static bool read_word_for_go(void *walk, uint64_t address, uint64_t *value)
{
	return read_word(walk, address, value);
}

/* The link register is only asked for in an interrupted frame. */
static bool read_register_for_go(void *walk, unsigned number, uint64_t *value)
{
	return walk_read_register(walk, number, ((struct walk *)walk)->arch->preserved, value);
}

void walk_prepare_for_go(struct walk *walk)
{
	walk->go = (struct go_walk){ .read_word = read_word_for_go,
				     .read_register = read_register_for_go,
				     .arg = walk };
}

/* A Go function saves no registers, so the walk starts afresh in its caller, as after a signal. */
enum ending walk_cross_go_frame(struct walk *walk, bool *done)
{
	const struct address_info *info = walk->info;
	const struct go_callee callee = { &info->go, walk->sp,
					  walk->key.pc - info->pc + info->region->bias,
					  walk->key.interrupted,
					  !walk->key.interrupted && info->call == CALL_INDIRECT };
	struct go_caller caller;
	const enum go_outcome outcome = go_find_caller(&walk->go, &callee, &caller);

	for (size_t back = 0; caller.needs_callees && back < walk->unwinder->frames.count; back++)
		recent_frame(walk, back)->needs_callees = true;
	*done = outcome == GO_AT_START;
	if (outcome != GO_FOUND)
		return *done                     ? ENDING_WHOLE
		       : outcome == GO_NOT_SAVED ? ENDING_NOT_SAVED
						 : ENDING_NO_RULE;

	const struct address_key key =
		caller.interrupted
			? (struct address_key){ caller.pc, MODE_PLAIN, true, FLAGS_UNKNOWN }
			: key_of_return(walk->arch, caller.pc);
	struct address_info *found =
		caller.interrupted ? info_at(walk, key) : walk_find_caller(walk, caller.pc);
	const unsigned link = info->go.processor->link;

	if (!found)
		return ENDING_DOUBT;
	walk->from_signal->known = 1u << walk->arch->sp | (caller.link ? 1u << link : 0);
	walk->from_signal->values[link] = caller.link;
	walk->from_signal->values[walk->arch->sp] = walk->sp = caller.sp;
	walk->interrupted = walk->from_signal;
	walk->key = key;
	walk->info = found;
	walk->spent = 0;
	walk->unwinder->applied.count = 0;
	recent_frame(walk, 0)->method = METHOD_GO;
	return ENDING_WHOLE;
}
