#include "analysis/explore.h"

#include "analysis/no_return.h"
#include "analysis/plausible.h"

/* Data hardly ever reads as so many unconditional instructions in a row, except in Thumb. */
#define CONVINCING_RUN 16
#define PROBE_LOOP_SIZE 16
/* The most bytes at the start of a function that a guess is taken to have skipped. */
#define LONGEST_SKIPPED_START 16
/* The most instructions from the test of a switch's range to its jump. */
#define LONGEST_DISPATCH 6
/* How much of other parts one map may look at. That bounds its memory. */
#define MAX_FAR_UNITS 65536

struct explorer {
	struct speculation *speculation;
	const struct frame_map *map;
	const struct instruction_set *isa;
	uint64_t address;   /* With its mode bit. */
	bool after_call;    /* Only padding has come since a call, which may not return. */
	bool after_padding; /* The path began with padding after a call, as a new function would. */
	unsigned run;       /* How many unconditional instructions other than padding have come. */
	uint8_t if_then;    /* See apply_if_then in struct instruction_set. */
	/* A conditional instruction forks the state, and the next unconditional one merges it. In
	 * between, the first state applies if `condition` holds, and the second if not. */
	bool forked;
	uint8_t condition;
	struct abstract_state *states;
	uint32_t layout; /* The index of the first state's layout plus one, or 0 if it is not known.
			  */
};

/* Reports a contradiction that the path cannot go on from, however lenient the attempt is. */
static bool dead_end(struct speculation *speculation)
{
	speculation_contradict(speculation);
	return false;
}

static void add_exit(struct speculation *speculation, uint64_t target)
{
	*PUSH(speculation_function(speculation)->exits) =
		(struct code_exit){ target, speculation->from };
}

static bool is_in_code(const struct frame_map *map, uint64_t target)
{
	return elf_code_span(map->code.file, without_mode(map->code.isa, target));
}

static uint8_t current_mode(const struct explorer *explorer)
{
	return (uint8_t)(explorer->address & explorer->isa->mode_bit);
}

/* Gives the function a frame pointer, if it has none, from those whose offsets are known. */
static void choose_frame_pointer(struct explorer *explorer, const int32_t offsets[FRAME_POINTERS])
{
	struct mapped_function *function = speculation_function(explorer->speculation);
	unsigned usual = current_mode(explorer);
	unsigned chosen = offsets[usual] != LAYOUT_UNKNOWN ? usual : !usual;

	if (!function->frame_pointer && offsets[chosen] != LAYOUT_UNKNOWN)
		function->frame_pointer = (uint8_t)(chosen + 1);
}

/* Whether two paths have the return address in the same place. After `mov ip, lr`, a loop that
 * makes calls has it in both registers at first, and then only in the copy. */
static bool return_addresses_agree(struct explorer *explorer, const struct frame_layout *arriving,
				   const struct frame_layout *known)
{
	if (arriving->return_address == known->return_address)
		return true;
	if (arriving->return_copy == LAYOUT_UNKNOWN || arriving->return_copy != known->return_copy)
		return false;
	speculation_function(explorer->speculation)->returns_by_copy = true;
	return true;
}

/* Whether two paths can meet. Their sp may differ only if they agree on a frame pointer, which the
 * function is then unwound by. */
static bool layouts_agree(struct explorer *explorer, const struct frame_layout *a,
			  const struct frame_layout *b)
{
	int32_t common[FRAME_POINTERS];

	if (!return_addresses_agree(explorer, a, b))
		return false;
	if (a->sp == b->sp)
		return true;
	for (unsigned i = 0; i < FRAME_POINTERS; i++)
		common[i] = a->frame_pointers[i] == b->frame_pointers[i] ? a->frame_pointers[i]
									 : LAYOUT_UNKNOWN;
	if (common[0] == LAYOUT_UNKNOWN && common[1] == LAYOUT_UNKNOWN)
		return a->sp == LAYOUT_UNKNOWN || b->sp == LAYOUT_UNKNOWN;
	choose_frame_pointer(explorer, common);
	return true;
}

/* Whether a few instructions have lowered sp and branched back, as -fstack-clash-protection's do.
 */
static bool is_probe_loop(const struct explorer *explorer, const struct frame_layout *arriving,
			  const struct frame_layout *known)
{
	return explorer->speculation->from - explorer->address == PROBE_LOOP_SIZE &&
	       arriving->return_address == known->return_address &&
	       arriving->sp != LAYOUT_UNKNOWN && arriving->sp < known->sp && !known->has_record;
}

/* A function that never returns may begin by overwriting registers that others must save. A guess
 * is refused there, and succeeds a little later. A call of the true start then runs on into it. */
static bool is_late_guess(const struct explorer *explorer, const struct frame_point *there)
{
	const struct frame_map *map = explorer->map;
	const uint64_t here = without_mode(explorer->isa, explorer->address);

	return explorer->speculation->strictness != STRICTNESS_GUESS &&
	       function_start(map, &map->functions.at[there->function]) == here &&
	       here - function_start(map, speculation_function(explorer->speculation)) <=
		       LONGEST_SKIPPED_START;
}

/* Checks the path against `there`, the known instruction that it has reached. */
static void join(struct explorer *explorer, const struct frame_point *there,
		 const struct frame_layout *layout, bool by_branch)
{
	struct speculation *speculation = explorer->speculation;
	const struct frame_map *map = explorer->map;
	const struct frame_layout *known = frame_map_layout(map, there);
	bool same_function = there->function == speculation->function;

	if (there->mode != current_mode(explorer) || (!same_function && explorer->after_call)) {
		speculation_contradict(speculation);
		return;
	}
	if (same_function && by_branch && is_probe_loop(explorer, layout, known)) {
		speculation_function(speculation)->sp_varies = true;
	} else if (same_function) {
		if (!layouts_agree(explorer, layout, known) &&
		    !layouts_agree(explorer, layout, &map->layouts.at[there->layouts[1]])) {
			speculation_contradict(speculation);
			speculation_function(speculation)->sp_varies |=
				!speculation->failed && layout->sp != known->sp;
		}
	} else if (layout->sp == known->sp && layout->return_address == known->return_address) {
		add_exit(speculation, explorer->address);
		if (!by_branch && is_late_guess(explorer, there))
			map->functions.at[there->function].is_late_guess = true;
		else if (layout_is_empty(layout, explorer->isa))
			*PUSH(speculation->callees) = explorer->address;
	} else if (by_branch && speculation->strictness != STRICTNESS_GUESS) {
		/* This is a cold block of the current function. The other function ran into it from
		 * a call that never returns, and the barrier stops that in the second pass. */
		*frame_map_marks(map, explorer->address) |= MARK_BARRIER;
	} else {
		speculation_contradict(speculation);
	}
}

/* Whether the current address is unexplored code that can belong to the current function. */
static bool may_enter(struct explorer *explorer, bool by_branch)
{
	struct speculation *speculation = explorer->speculation;
	const struct frame_map *map = explorer->map;
	uint64_t address = explorer->address;

	if (!frame_map_holds(map, address)) {
		if (!frame_map_is_of_function(map) || explorer->after_call)
			return dead_end(speculation);
		add_exit(speculation, address);
		return false;
	}
	if (!frame_map_owns(map, address) && map->far->list.count > MAX_FAR_UNITS)
		return dead_end(speculation);

	uint8_t marks = *frame_map_marks(map, address);
	const struct frame_point *there = frame_map_point(map, address);

	if (!marks && !there)
		return true;
	if (marks & (MARK_DATA | MARK_INSIDE) ||
	    (explorer->after_call && marks & (MARK_BARRIER | MARK_WAS_DATA | MARK_START)))
		return dead_end(speculation);

	struct frame_layout layout = state_layout(explorer->states, explorer->isa);
	uint64_t own_start = function_start(map, speculation_function(speculation));

	if (marks & MARK_START && without_mode(explorer->isa, address) != own_start) {
		/* Assembly can run on into another function, but so can a guess at data. */
		bool may_be_data = speculation->strictness == STRICTNESS_GUESS && !by_branch &&
				   (current_mode(explorer) || explorer->run < CONVINCING_RUN);

		if (!layout_is_empty(&layout, explorer->isa) || may_be_data)
			speculation_contradict(speculation);
		add_exit(speculation, address);
		return false;
	}
	if (there)
		join(explorer, there, &layout, by_branch);
	return !there;
}

/* A branch with no frame is a tail call if it follows an epilogue or seems to leave. */
static bool is_tail_call(const struct speculation *speculation, uint64_t target,
			 const struct abstract_state *state, bool far)
{
	const struct frame_map *map = speculation->map;
	const struct mapped_function *function = speculation_function(speculation);
	const struct frame_point *there = frame_map_point(map, target);
	const struct elf_file *file = map->code.file;
	uint64_t slot;

	return !frame_map_is_of_function(map) &&
	       !(there && there->function == speculation->function) &&
	       state_has_no_frame(state, map->code.isa) &&
	       (far || state->popped || target < function_start(map, function) ||
		target >= function_limit(map, function) ||
		file->arch->plt_stub(file, without_mode(map->code.isa, target), &slot));
}

static void branch(struct speculation *speculation, uint64_t target,
		   const struct abstract_state *state, bool far)
{
	const struct frame_map *map = speculation->map;

	if (!is_in_code(map, target)) {
		speculation_contradict(speculation);
	} else if (is_tail_call(speculation, target, state, far)) {
		const struct frame_point *there = frame_map_point(map, target);

		/* No tail call leads to code that expects a frame. */
		if (speculation->strictness == STRICTNESS_GUESS && there &&
		    !layout_is_empty(frame_map_layout(map, there), map->code.isa))
			speculation_contradict(speculation);
		add_exit(speculation, target);
		*PUSH(speculation->callees) = target;
	} else {
		speculation_queue(speculation, target, state);
	}
}

static bool begins_function(const struct frame_map *map, uint64_t address)
{
	if (!frame_map_holds(map, address))
		return false;

	const struct instruction_set *isa = map->code.isa;
	const struct instruction first = frame_map_decode(map, address);

	return *frame_map_marks(map, address) & MARK_START ||
	       (isa->is_prologue && isa->is_prologue(&first) &&
		transfers(&first, isa->link_register));
}

/* A case that cannot be reached may have its label at the function's end, where the next begins. */
void explore_case(struct speculation *speculation, uint64_t target,
		  const struct abstract_state *state)
{
	const struct frame_map *map = speculation->map;

	if (!(state->saved & BIT(map->code.isa->link_register) && begins_function(map, target)))
		branch(speculation, target, state, false);
}

static void call(struct explorer *explorer, const struct instruction *instruction,
		 struct abstract_state *state)
{
	struct speculation *speculation = explorer->speculation;
	const bool is_dead = instruction->operation == OP_CALL &&
			     no_return_from(explorer->map, instruction->imm);

	/* A new thread has no return address to save first, and a call of exit needs none. */
	if (!state_keeps_return_address(state, explorer->isa) && !state->cloned && !is_dead)
		speculation_contradict(speculation);
	if (instruction->operation == OP_CALL) {
		if (!is_in_code(explorer->map, instruction->imm))
			speculation_contradict(speculation);
		*PUSH(speculation->callees) = instruction->imm;
	}
	state_apply_call(state, explorer->isa);
	/* The call may never return, so what follows it gets an attempt of its own. */
	if (instruction->condition != CONDITION_ALWAYS)
		return;
	code_paths_add(&speculation->returns, explorer->address + instruction->size, true, state);
	speculation->returns.at[speculation->returns.count - 1].is_dead = is_dead;
}

/* Whether the link register has been pointed at `next`, which makes a call out of a jump. */
static bool links_to(const struct explorer *explorer, const struct abstract_state *state,
		     uint64_t next)
{
	const struct instruction_set *isa = explorer->isa;
	struct value link = state->registers[isa->link_register];

	return link.kind == VALUE_ADDRESS &&
	       without_mode(isa, value_address(link, &explorer->map->code, 0)) ==
		       without_mode(isa, next);
}

/* An indirect jump is a return, a call, a switch, a tail call or a computed goto. */
static void jump(struct explorer *explorer, const struct instruction *instruction,
		 struct abstract_state *state)
{
	struct speculation *speculation = explorer->speculation;
	const struct instruction_set *isa = explorer->isa;
	uint64_t next = explorer->address + instruction->size;
	unsigned source = instruction->operation == OP_JUMP_REGISTER ? instruction->rm : isa->pc;
	struct value target = state->registers[source], sp = state->registers[isa->sp];
	bool pops = instruction->operation == OP_LOAD && instruction->rn == isa->sp;

	if (value_is_return_address(target, isa)) {
		if (sp.kind == VALUE_STACK && sp.number &&
		    !speculation_function(speculation)->sp_varies &&
		    !pops_arguments(speculation, state))
			speculation_contradict(speculation);
	} else if (links_to(explorer, state, next)) {
		call(explorer, instruction, state);
	} else if (instruction->is_tail_call && explorer->after_padding &&
		   !state_has_no_frame(state, isa)) {
		speculation_contradict(speculation);
	} else if (pops && state_has_no_frame(state, isa)) {
		add_exit(speculation, 0); /* It has pushed an address just to jump there. */
	} else if (pops || target.kind == VALUE_STALE_LINK) {
		/* It has the form of a return, but does not go to the return address. */
		if (sp.kind == VALUE_STACK)
			speculation_contradict(speculation);
	} else if (!isa->explore_jump_table ||
		   !isa->explore_jump_table(speculation, explorer->address, instruction, state)) {
		bool frameless = state_has_no_frame(state, isa);
		const bool may_leave = frameless || sp.kind != VALUE_STACK;

		if (may_leave)
			add_exit(speculation, 0);
		/* It is known on this path, but may be another address on the next. */
		if (may_leave && target.kind == VALUE_ADDRESS)
			add_exit(speculation, value_address(target, &explorer->map->code, 0));
		if (!frameless || instruction->operation == OP_JUMP_COMPUTED)
			code_paths_add(&speculation->jumps, next, false, state);
	}
}

/* What a load reads from a pc-relative address is data, such as a literal pool. */
static void mark_loaded_data(struct explorer *explorer, const struct instruction *load,
			     const struct abstract_state *state)
{
	struct value base = state->registers[load->rn];

	if (load->rn == explorer->isa->pc)
		speculation_mark_data(explorer->speculation, load->imm, load->width);
	else if (base.kind == VALUE_ADDRESS)
		speculation_mark_data(explorer->speculation,
				      value_address(base, &explorer->map->code, load->imm),
				      load->width);
}

/* Whether a conditional branch is the one to the default of a switch, in a function with a frame.
 */
static bool leads_to_default(const struct explorer *explorer, const struct instruction *guard,
			     const struct abstract_state *state)
{
	const struct instruction_set *isa = explorer->isa;
	uint64_t at = explorer->address + guard->size;

	if (!is_conditional(guard) || guard->imm < at || state->compared_register == isa->pc ||
	    explorer->speculation->strictness == STRICTNESS_LENIENT)
		return false;
	for (unsigned i = 0; i < LONGEST_DISPATCH && frame_map_holds(explorer->map, at); i++) {
		const struct instruction each = frame_map_decode(explorer->map, at);

		if (each.operation >= OP_BRANCH || each.operation == OP_INVALID ||
		    (each.operation == OP_LOAD && transfers(&each, isa->pc)))
			return (each.operation == OP_JUMP_LOADED ||
				each.operation == OP_JUMP_BY_OFFSET ||
				(each.operation == OP_JUMP_REGISTER &&
				 each.rm != isa->link_register && !each.is_return)) &&
			       !state_has_no_frame(state, isa);
		at += each.size;
	}
	return false;
}

/* Executes `instruction` as if its condition held. Returns whether the next instruction follows. */
static bool execute(struct explorer *explorer, const struct instruction *instruction,
		    struct abstract_state *state)
{
	if (!is_plausible(explorer->speculation, instruction, state))
		speculation_contradict(explorer->speculation);
	if (instruction->operation == OP_LOAD)
		mark_loaded_data(explorer, instruction, state);
	state_apply(state, &explorer->map->code, instruction);
	if (instruction->operation == OP_LOAD && !instruction->list &&
	    pops_callers_frame(explorer->speculation, state))
		return false;
	switch (instruction->operation) {
	case OP_TRAP:
		return false;
	case OP_BRANCH:
		/* A default that cannot be reached may be no code, but just the function's end. */
		if (leads_to_default(explorer, instruction, state))
			code_paths_add(&explorer->speculation->returns, instruction->imm, false,
				       state);
		else
			branch(explorer->speculation, instruction->imm, state,
			       instruction->condition == CONDITION_ALWAYS &&
				       instruction->imm > explorer->address + FAR_JUMP);
		return false;
	case OP_CALL:
	case OP_CALL_REGISTER:
		call(explorer, instruction, state);
		return instruction->condition != CONDITION_ALWAYS;
	case OP_LOAD:
		if (!transfers(instruction, explorer->isa->pc))
			return true;
		break;
	default:
		if (!is_indirect_jump(instruction))
			return true;
	}
	jump(explorer, instruction, state);
	return false;
}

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
		choose_frame_pointer(explorer, explorer->map->layouts.at[index].frame_pointers);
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

	if (!may_enter(explorer, by_branch))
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
	if (!execute(explorer, &instruction, &explorer->states[0])) {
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
