/* Applies one instruction to a path, and follows its branch, call or jump. */
#include "analysis/explore.h"
#include "analysis/explorer.h"
#include "analysis/no_return.h"
#include "analysis/plausible.h"

/* The most instructions from the test of a switch's range to its jump. */
#define LONGEST_DISPATCH 6

static bool is_in_code(const struct frame_map *map, uint64_t target)
{
	return elf_code_span(map->code.file, without_mode(map->code.isa, target));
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

bool explorer_execute(struct explorer *explorer, const struct instruction *instruction,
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
