#include "analysis/plausible.h"

bool pops_arguments(const struct speculation *speculation, const struct abstract_state *state)
{
	const struct instruction_set *isa = speculation->map->code.isa;

	return speculation->strictness != STRICTNESS_GUESS && state->popped &&
	       state->registers[isa->sp].number > 0 &&
	       state->restored & BIT(isa->frame_pointers[0]) &&
	       value_is_return_address(state->registers[isa->link_register], isa);
}

bool pops_callers_frame(const struct speculation *speculation, const struct abstract_state *state)
{
	const struct instruction_set *isa = speculation->map->code.isa;
	const struct value sp = state->registers[isa->sp];

	return speculation->strictness == STRICTNESS_STRICT && sp.kind == VALUE_STACK &&
	       sp.number > 0 && !state->popped && !state->saved && !state->cloned &&
	       value_is_return_address(state->registers[isa->link_register], isa);
}

/* The system call number's register is exempt, since hand-written stubs keep its value in another
 * register. */
static bool overwrites_callee_saved(const struct abstract_state *state,
				    const struct instruction_set *isa)
{
	uint32_t unsaved = isa->callee_saved & ~state->saved & ~BIT(isa->syscall_number_register);

	for (; unsaved; unsaved &= unsaved - 1)
		if (state->registers[__builtin_ctz(unsaved)].kind != VALUE_ENTRY)
			return true;
	return false;
}

/* This means that the path has run into the next function. Compilers also use the link register
 * for other values and spill it, but never what a call has left there. */
static bool saves_link_again(const struct instruction *instruction,
			     const struct abstract_state *state, const struct instruction_set *isa)
{
	const struct value link = state->registers[isa->link_register];

	if (instruction->operation != OP_STORE || instruction->rn != isa->sp ||
	    !transfers(instruction, isa->link_register))
		return false;
	/* A second prologue. The link register alone is pushed again for mcount and outlined code.
	 */
	if (instruction->writeback && state->saved & BIT(isa->link_register) &&
	    instruction->list & isa->callee_saved & state->saved)
		return true;
	return instruction->writeback ? !value_is_return_address(link, isa)
				      : link.kind == VALUE_STALE_LINK && link.number;
}

bool is_plausible(const struct speculation *speculation, const struct instruction *instruction,
		  const struct abstract_state *state)
{
	const struct instruction_set *isa = speculation->map->code.isa;
	struct value sp = state->registers[isa->sp];

	if (state->cloned)
		return true;
	if (saves_link_again(instruction, state, isa))
		return false;
	if (sp.kind == VALUE_STACK && !speculation_function(speculation)->sp_varies &&
	    ((sp.number > 0 && !pops_arguments(speculation, state)) ||
	     sp.number & (isa->word_size - 1)))
		return false;
	return speculation->strictness != STRICTNESS_GUESS || state->popped ||
	       state->saved & BIT(isa->link_register) || state->record != LAYOUT_UNKNOWN ||
	       !overwrites_callee_saved(state, isa);
}
