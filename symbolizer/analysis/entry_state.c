#include "analysis/entry_state.h"

#define LONGEST_EPILOGUE 64

/* What straight code takes off the stack that was there before it. */
struct epilogue {
	uint32_t reloaded; /* A bit for each register. The pc counts as the link register. */
	int32_t slots[MAX_REGISTERS];
};

static void note_reloads(struct epilogue *epilogue, const struct instruction_set *isa,
			 const struct instruction *load, int32_t base)
{
	int32_t offset = base + (int32_t)load->imm + (load->reversed ? isa->word_size : 0);

	for (uint32_t left = load->list; left; left &= left - 1) {
		const unsigned loaded = (unsigned)__builtin_ctz(left);
		const unsigned number = loaded == isa->pc ? isa->link_register : loaded;

		if (offset >= 0 && (isa->callee_saved | BIT(isa->link_register)) & BIT(number)) {
			epilogue->reloaded |= BIT(number);
			epilogue->slots[number] = offset;
		}
		offset += load->reversed ? -isa->word_size : isa->word_size;
	}
}

/* Follows straight code to the jump that ends it. Returns how far that has raised sp, or 0. */
static int32_t run_epilogue(struct epilogue *epilogue, const struct frame_map *map, uint64_t at,
			    struct abstract_state state)
{
	const struct instruction_set *isa = map->code.isa;
	const struct value *sp = &state.registers[isa->sp];

	for (unsigned i = 0; i < LONGEST_EPILOGUE && frame_map_holds(map, at); i++) {
		const struct instruction each = frame_map_decode(map, at);
		const bool loads = each.operation == OP_LOAD;

		if (is_conditional(&each) || each.operation == OP_INVALID ||
		    each.operation == OP_TRAP || each.operation == OP_IF_THEN ||
		    each.operation == OP_CALL || each.operation == OP_CALL_REGISTER)
			break;
		if (loads && each.rn == isa->sp)
			note_reloads(epilogue, isa, &each, sp->number);
		state_apply(&state, &map->code, &each);
		if (sp->kind != VALUE_STACK || sp->number < 0)
			break;
		if (each.operation >= OP_BRANCH || (loads && transfers(&each, isa->pc)))
			return sp->number;
		at += each.size;
	}
	return 0;
}

/* An epilogue that several functions share, as clang makes when it outlines, can have a symbol or
 * a table entry like a function. What it pops shows the frame that it is entered with. */
static void adopt_popped_frame(struct abstract_state *state, const struct frame_map *map,
			       uint64_t entry)
{
	const struct instruction_set *isa = map->code.isa;
	struct epilogue epilogue = { 0 };
	const int32_t size = run_epilogue(&epilogue, map, entry, *state);

	if (!size)
		return;
	state->registers[isa->sp].number = -size;
	for (uint32_t left = epilogue.reloaded; left; left &= left - 1) {
		const int number = __builtin_ctz(left);

		if (epilogue.slots[number] >= size)
			continue;
		state->saved |= BIT(number);
		state->slots[number] = epilogue.slots[number] - size;
		state->registers[number].kind = VALUE_UNKNOWN;
	}
}

void entry_state_init(struct abstract_state *state, const struct frame_map *map, uint64_t entry)
{
	const struct instruction_set *isa = map->code.isa;

	state_init(state, isa);
	/* Anywhere else, a pop with no push is the sign of a wrong guess. */
	if (*frame_map_marks(map, entry) & MARK_LISTED)
		adopt_popped_frame(state, map, entry);
	if (isa->adjust_entry_state)
		isa->adjust_entry_state(&map->code, entry, state);
}
