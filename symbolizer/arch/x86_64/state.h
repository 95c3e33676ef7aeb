/* What rsp and rbp hold along a path through x86-64 code, in terms of what they held at its start.
 */
#pragma once

#include "arch/x86_64/decode.h"
#include "dwarf/frame_rule.h"

enum x86_origin {
	X86_UNKNOWN,
	X86_FIRST_SP,
	X86_FIRST_BP,
};

struct x86_value {
	enum x86_origin origin;
	int32_t offset;
	bool is_loaded; /* It is the word at that address. */
};

struct x86_state {
	struct x86_value sp, bp;
	struct x86_value pushed, pushed_at; /* What a prologue saved of rbp, and where. */
	struct x86_value call_sp;           /* At the first call that needs an aligned stack. */
	bool is_leaving;                    /* It has popped rbp, and has pushed nothing since. */
};

static inline struct x86_state x86_first_state(void)
{
	return (struct x86_state){ .sp.origin = X86_FIRST_SP, .bp.origin = X86_FIRST_BP };
}

void x86_state_apply(struct x86_state *state, const struct x86_instruction *instruction);

/* Forgets what the two do not agree on. Returns whether that changed `state`. */
bool x86_state_merge(struct x86_state *state, const struct x86_state *other);

/* The rule at the start of a path that has reached its function's return. */
bool x86_rule_from_return(const struct x86_state *state, struct frame_rule *rule);

/* The rule at the end of a path that started at its function's entry. */
bool x86_rule_from_entry(const struct x86_state *state, struct frame_rule *rule);
