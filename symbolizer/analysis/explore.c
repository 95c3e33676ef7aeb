#include "analysis/explore.h"

#include "analysis/explorer.h"

static void merge_states(struct explorer *explorer)
{
	if (explorer->forked)
		state_merge(&explorer->states[0], explorer->isa, &explorer->states[1]);
	explorer->forked = false;
}

/* Makes the first state the one in which `condition` holds. */
static void fork_states(struct explorer *explorer, uint8_t condition)
{
	if (explorer->forked && explorer->condition == (condition ^ 1)) {
		struct abstract_state other = explorer->states[1];

		explorer->states[1] = explorer->states[0];
		explorer->states[0] = other;
	} else if (!explorer->forked || explorer->condition != condition) {
		merge_states(explorer);
		explorer->states[1] = explorer->states[0];
	}
	explorer->forked = true;
	explorer->condition = condition;
}

/* Adds the current instruction to the map, with the layouts that hold before it. */
static void record(struct explorer *explorer, const struct instruction *instruction)
{
	struct speculation *speculation = explorer->speculation;

	if (!explorer->layout) {
		const struct frame_layout layout = state_layout(explorer->states, explorer->isa);

		explorer->layout = speculation_add_layout(speculation, &layout) + 1;
	}

	const uint32_t index = explorer->layout - 1;
	struct frame_point point = { .layouts = { index, index },
				     .function = speculation->function,
				     .condition = CONDITION_ALWAYS,
				     .mode = current_mode(explorer),
				     .in_guessed_block = speculation->in_guessed_block };

	if (explorer->states[0].dynamic_sp)
		explorer_choose_frame_pointer(explorer,
					      explorer->map->layouts.at[index].frame_pointers);
	if (explorer->forked) {
		struct frame_layout other = state_layout(&explorer->states[1], explorer->isa);

		point.layouts[1] = speculation_add_layout(speculation, &other);
		if (point.layouts[1] != index)
			point.condition = explorer->condition;
	}
	speculation_add_instruction(speculation, explorer->address, instruction->size, &point);
}

/* Explores one instruction. Returns whether the path goes on. */
static bool step(struct explorer *explorer, bool by_branch)
{
	const struct instruction_set *isa = explorer->isa;

	if (!explorer_may_enter(explorer, by_branch))
		return false;

	struct instruction instruction = frame_map_decode(explorer->map, explorer->address);

	if (explorer->if_then || instruction.operation == OP_IF_THEN)
		isa->apply_if_then(&explorer->if_then, &instruction);
	if (instruction.operation == OP_INVALID ||
	    (instruction.size > isa->alignment &&
	     frame_map_point(explorer->map, explorer->address + isa->alignment)))
		return dead_end(explorer->speculation);

	const bool keeps_layout =
		!explorer->forked && state_keeps_layout(explorer->states, isa, &instruction);

	/* Such a branch changes nothing, so one state serves whether or not it is taken. */
	if (is_conditional(&instruction) && !(keeps_layout && instruction.operation == OP_BRANCH))
		fork_states(explorer, instruction.condition);
	record(explorer, &instruction);
	if (!keeps_layout || explorer->forked)
		explorer->layout = 0;
	explorer->speculation->from = explorer->address + instruction.size;
	/* OP_IF_THEN leaves the flags alone, so the states stay apart across it. */
	if (!is_conditional(&instruction) && instruction.operation != OP_IF_THEN)
		merge_states(explorer);
	if (!explorer_execute(explorer, &instruction, &explorer->states[0])) {
		if (!is_conditional(&instruction))
			return false;
		if (explorer->forked)
			explorer->states[0] = explorer->states[1];
		explorer->forked = false;
	}
	explorer->run += !is_conditional(&instruction) && instruction.operation != OP_NOP;
	explorer->after_call &= instruction.operation == OP_NOP;
	explorer->after_padding |= explorer->after_call;
	explorer->address += instruction.size;
	return !explorer->speculation->failed;
}

void explore_path(struct speculation *speculation, const struct code_path *path)
{
	struct abstract_state states[2];
	struct explorer explorer = { .speculation = speculation,
				     .map = speculation->map,
				     .isa = speculation->map->code.isa,
				     .address = path->address,
				     .after_call = path->after_call,
				     .states = states };

	states[0] = path->state;
	speculation->from = path->from ? path->from : path->address;
	for (bool by_branch = !path->after_call; step(&explorer, by_branch);)
		by_branch = false;
}
