#include "arch/x86_64/state.h"

#include "arch/x86_64/registers.h"

#define WORD 8
#define LARGEST_FRAME (1 << 30)
/* The ABI has sp at a multiple of this at every call. */
#define CALL_ALIGNMENT 16

static const struct x86_value unknown, first_bp = { .origin = X86_FIRST_BP };

static bool equal(struct x86_value a, struct x86_value b)
{
	return a.origin == b.origin && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static struct x86_value plus(struct x86_value value, int64_t amount)
{
	amount += value.offset;
	if (!value.origin || value.is_loaded || ABS(amount) > LARGEST_FRAME)
		return unknown;
	return (struct x86_value){ value.origin, (int32_t)amount, false };
}

static void pop_bp(struct x86_state *state)
{
	const struct x86_value slot = state->sp;

	if (slot.origin && equal(slot, state->pushed_at)) {
		state->bp = state->pushed;
	} else if (!slot.origin || state->bp.is_loaded ||
		   (slot.origin == X86_FIRST_SP && slot.offset < 0)) {
		state->bp = unknown;
	} else {
		state->bp = (struct x86_value){ slot.origin, slot.offset, true };
	}
	state->sp = plus(slot, WORD);
	state->is_leaving = true;
}

void x86_state_apply(struct x86_state *state, const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_NO_EFFECT:
		break;
	case X86_ADJUST:
		state->sp = plus(state->sp, instruction->amount);
		state->is_leaving &= instruction->amount >= 0;
		break;
	case X86_SP_FROM_BP:
		state->sp = plus(state->bp, instruction->amount);
		break;
	case X86_BP_FROM_SP:
		state->bp = plus(state->sp, instruction->amount);
		break;
	case X86_PUSH_BP:
		state->sp = plus(state->sp, -WORD);
		state->is_leaving = false;
		if (!state->pushed_at.origin &&
		    (equal(state->bp, first_bp) || state->bp.is_loaded)) {
			state->pushed = state->bp;
			state->pushed_at = state->sp;
		}
		break;
	case X86_LEAVE:
		state->sp = plus(state->bp, 0);
		pop_bp(state);
		break;
	case X86_POP_BP:
		pop_bp(state);
		break;
	case X86_CLOBBER_SP:
		state->sp = unknown;
		break;
	case X86_CLOBBER_BP:
		state->bp = unknown;
		break;
	}
	if (state->sp.origin == state->pushed_at.origin &&
	    state->sp.offset > state->pushed_at.offset)
		state->pushed = state->pushed_at = unknown;
}

static bool merge_value(struct x86_value *value, struct x86_value other)
{
	if (!value->origin || equal(*value, other))
		return false;
	*value = unknown;
	return true;
}

bool x86_state_merge(struct x86_state *state, const struct x86_state *other)
{
	bool changed = merge_value(&state->sp, other->sp);

	changed |= merge_value(&state->bp, other->bp);
	changed |= merge_value(&state->pushed, other->pushed);
	changed |= merge_value(&state->pushed_at, other->pushed_at);
	changed |= state->is_leaving && !other->is_leaving;
	state->is_leaving &= other->is_leaving;
	return changed;
}

/* Only rbp is followed, so the caller's other registers are lost. */
static void start_rule(struct frame_rule *rule, bool by_sp, int32_t offset)
{
	*rule = (struct frame_rule){ .cfa_register = by_sp ? X86_RSP : X86_RBP,
				     .cfa_offset = offset,
				     .return_register = X86_RETURN };
	for (unsigned number = 0; number < X86_RETURN; number++)
		if (X86_PRESERVED >> number & 1)
			rule->registers[number].place = PLACE_LOST;
	rule->registers[X86_RETURN] = (struct register_rule){ PLACE_STACK, -WORD };
}

bool x86_rule_from_return(const struct x86_state *state, struct frame_rule *rule)
{
	const struct x86_value cfa = plus(state->sp, WORD), bp = state->bp, call = state->call_sp;

	if (!cfa.origin || cfa.offset < WORD)
		return false;
	/* After a call that does not return, a path can run on into the next function. It then ends
	 * with the sp that it had at the call, which no caller can have left a return address at.
	 */
	if (call.origin == cfa.origin &&
	    (cfa.offset <= call.offset || (cfa.offset - call.offset) % CALL_ALIGNMENT))
		return false;
	start_rule(rule, cfa.origin == X86_FIRST_SP, cfa.offset);
	if (equal(bp, first_bp))
		rule->registers[X86_RBP].place = PLACE_UNCHANGED;
	else if (bp.is_loaded && bp.origin == cfa.origin)
		rule->registers[X86_RBP] =
			(struct register_rule){ PLACE_STACK, bp.offset - cfa.offset };
	return true;
}

bool x86_rule_from_entry(const struct x86_state *state, struct frame_rule *rule)
{
	const bool by_sp = state->sp.origin == X86_FIRST_SP;
	const struct x86_value base = by_sp ? state->sp : state->bp;

	if (base.origin != X86_FIRST_SP || base.is_loaded || base.offset > 0)
		return false;
	start_rule(rule, by_sp, WORD - base.offset);
	if (equal(state->bp, first_bp))
		rule->registers[X86_RBP].place = PLACE_UNCHANGED;
	else if (equal(state->pushed, first_bp) && state->pushed_at.origin == X86_FIRST_SP)
		rule->registers[X86_RBP] =
			(struct register_rule){ PLACE_STACK, state->pushed_at.offset - WORD };
	return true;
}
