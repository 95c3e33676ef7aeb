/* Follows one path through the code, keeping track of the frame, and objects to whatever no
 * working function would do. */
#include <string.h>

#include "arch/arm/trial.h"

#define CALLEE_SAVED 0x0ff0
/* Code with no frame seldom jumps this far within its own function. */
#define FAR 4096

/* After a conditional instruction there are two states, until the next unconditional one. */
struct walker {
	struct trial *trial;
	uint32_t address;
	bool after_call;
	uint8_t if_then; /* The rest of an IT block, as the processor keeps it. */
	bool forked;
	uint8_t condition; /* Under which the first state holds. */
	struct arm_state states[2];
};

static bool stop(struct trial *trial)
{
	trial_object(trial);
	return false;
}

static void add_exit(struct trial *trial, uint32_t target)
{
	*PUSH(trial_function(trial)->exits) = target;
}

static void choose_frame_pointer(struct trial *trial, const struct arm_frame *frame, bool thumb)
{
	bool r7 = frame->r7 != FRAME_UNKNOWN, r11 = frame->r11 != FRAME_UNKNOWN;

	if (!trial_function(trial)->frame_pointer && (r7 || r11))
		trial_function(trial)->frame_pointer = r7 && (thumb || !r11) ? 7 : 11;
}

/* Whether two paths can meet. Their sp may differ only where a frame pointer stands in for it. */
static bool frames_agree(struct trial *trial, const struct arm_frame *a, const struct arm_frame *b,
			 bool thumb)
{
	struct arm_frame common = { .r7 = a->r7 == b->r7 ? a->r7 : FRAME_UNKNOWN,
				    .r11 = a->r11 == b->r11 ? a->r11 : FRAME_UNKNOWN };

	if (a->kept[FRAME_RETURN] != b->kept[FRAME_RETURN])
		return false;
	if (a->sp == b->sp)
		return true;
	if (common.r7 == FRAME_UNKNOWN && common.r11 == FRAME_UNKNOWN)
		return a->sp == FRAME_UNKNOWN || b->sp == FRAME_UNKNOWN;
	choose_frame_pointer(trial, &common, thumb);
	return true;
}

static void join(struct walker *walker, const struct arm_point *there,
		 const struct arm_frame *frame, bool by_branch)
{
	struct trial *trial = walker->trial;
	bool thumb = walker->address & 1, own = there->function == trial->function;

	if (there->thumb != thumb || (!own && walker->after_call)) {
		trial_object(trial);
		return;
	}
	if (own) {
		if (!frames_agree(trial, frame, &there->frames[0], thumb) &&
		    !frames_agree(trial, frame, &there->frames[1], thumb))
			trial_object(trial);
	} else if (frame->sp == there->frames->sp &&
		   frame->kept[FRAME_RETURN] == there->frames->kept[FRAME_RETURN]) {
		add_exit(trial, walker->address);
		if (arm_frame_is_empty(frame))
			*PUSH(trial->callees) = walker->address;
	} else if (by_branch && trial->rigour != RIGOUR_GUESS) {
		/* A cold block of ours, which the other function took for the return of a call. */
		trial->chart->marks[chart_index(trial->chart, walker->address)] |= MARK_BARRIER;
	} else {
		trial_object(trial);
	}
}

/* Whether the walker stands on code that is new, and this function's. */
static bool may_enter(struct walker *walker, const struct arm_frame *frame, bool by_branch)
{
	struct trial *trial = walker->trial;
	const struct arm_chart *chart = trial->chart;
	uint32_t address = walker->address;

	if (!chart_holds(chart, address)) {
		if (!chart->partial || walker->after_call)
			return stop(trial);
		add_exit(trial, address);
		return false;
	}

	uint8_t marks = chart->marks[chart_index(chart, address)];
	const struct arm_point *there = chart_point(chart, address);

	if (marks & (MARK_DATA | MARK_INSIDE) ||
	    (walker->after_call && marks & (MARK_BARRIER | MARK_WAS_DATA | MARK_START)))
		return stop(trial);
	if (marks & MARK_START && (address & ~1u) != trial_function(trial)->start) {
		if (!arm_frame_is_empty(frame) || (trial->rigour == RIGOUR_GUESS && !by_branch))
			trial_object(trial);
		add_exit(trial, address);
		return false;
	}
	if (there)
		join(walker, there, frame, by_branch);
	return !there;
}

/* With `far`, it is a tail call if the frame allows for one. */
static void branch(struct trial *trial, uint32_t target, const struct arm_state *state, bool far)
{
	const struct arm_function *function = trial_function(trial);
	const struct arm_point *there = chart_point(trial->chart, target);
	struct arm_frame frame = arm_state_frame(state);
	bool away = far || target < function->start || target >= function->limit;

	if (!elf_code_span(trial->chart->file, target & ~1u)) {
		trial_object(trial);
	} else if (!trial->chart->partial && arm_frame_is_empty(&frame) &&
		   (away || state->unwound) && !(there && there->function == trial->function)) {
		/* No tail call leads into the middle of a frame. */
		if (trial->rigour == RIGOUR_GUESS && there && !arm_frame_is_empty(there->frames))
			trial_object(trial);
		add_exit(trial, target);
		*PUSH(trial->callees) = target;
	} else {
		*PUSH(trial->pending) = (struct path){ target, false, *state };
	}
}

void explore_branch(struct trial *trial, uint32_t target, const struct arm_state *state)
{
	branch(trial, target, state, false);
}

static void call(struct walker *walker, const struct instruction *instruction,
		 struct arm_state *state)
{
	struct trial *trial = walker->trial;

	if (!(state->saved & BIT(ARM_LR)) && !state->cloned)
		trial_object(trial);
	if (instruction->operation == OP_CALL) {
		if (!elf_code_span(trial->chart->file, instruction->imm & ~1u))
			trial_object(trial);
		*PUSH(trial->callees) = instruction->imm;
	}
	arm_state_call(state);
	/* It may never return, so what follows is a trial of its own. */
	if (instruction->condition == ARM_ALWAYS)
		*PUSH(trial->returns) =
			(struct path){ walker->address + instruction->size, true, *state };
}

static void jump(struct walker *walker, const struct instruction *instruction,
		 struct arm_state *state)
{
	struct trial *trial = walker->trial;
	uint32_t next = walker->address + instruction->size;
	struct value target =
		state->registers[instruction->operation == OP_JUMP_REGISTER ? instruction->rm
									    : ARM_PC];
	struct value sp = state->registers[ARM_SP], lr = state->registers[ARM_LR];
	bool pops = instruction->operation == OP_LOAD && instruction->rn == ARM_SP;

	if (value_is_return_address(target)) {
		if (sp.kind == VALUE_STACK && sp.number)
			trial_object(trial);
	} else if (lr.kind == VALUE_ADDRESS && (lr.number | 1) == (next | 1)) {
		call(walker, instruction, state);
	} else if (pops || target.kind == VALUE_SPENT) {
		if (sp.kind == VALUE_STACK)
			trial_object(trial);
	} else if (!explore_table(trial, walker->address, instruction, state)) {
		struct arm_frame frame = arm_state_frame(state);
		bool tail_call =
			arm_frame_is_empty(&frame) && instruction->operation != OP_JUMP_COMPUTED;

		trial_function(trial)->jumps_anywhere |=
			arm_frame_is_empty(&frame) || sp.kind != VALUE_STACK;
		if (!tail_call)
			*PUSH(trial->jumps) = (struct path){ next, false, *state };
	}
}

static void check_plausible(struct trial *trial, const struct instruction *instruction,
			    const struct arm_state *state)
{
	struct value sp = state->registers[ARM_SP];

	/* Pushing lr again is how the next function starts. */
	if (instruction->operation == OP_STORE && instruction->rn == ARM_SP &&
	    instruction->writeback && instruction->list & BIT(ARM_LR) &&
	    !value_is_return_address(state->registers[ARM_LR]))
		trial_object(trial);
	if (sp.kind == VALUE_STACK && ((int32_t)sp.number > 0 || sp.number % 4))
		trial_object(trial);
	if (trial->rigour != RIGOUR_GUESS || state->saved & BIT(ARM_LR))
		return;
	for (uint32_t left = CALLEE_SAVED & ~(uint32_t)state->saved; left; left &= left - 1)
		if (state->registers[__builtin_ctz(left)].kind != VALUE_ENTRY && !state->unwound &&
		    __builtin_ctz(left) != 7)
			trial_object(trial);
}

/* Returns whether the path goes on to the next instruction, when this one is executed. */
static bool execute(struct walker *walker, const struct instruction *instruction,
		    struct arm_state *state)
{
	struct trial *trial = walker->trial;
	struct value base = state->registers[instruction->rn];

	check_plausible(trial, instruction, state);
	if (instruction->operation == OP_LOAD &&
	    (instruction->rn == ARM_PC || base.kind == VALUE_ADDRESS))
		trial_mark_data(trial,
				instruction->imm + (instruction->rn == ARM_PC ? 0 : base.number),
				instruction->width);
	arm_state_apply(state, instruction, trial->chart->file);
	switch (instruction->operation) {
	case OP_TRAP:
		return false;
	case OP_BRANCH:
		branch(trial, instruction->imm, state,
		       instruction->condition == ARM_ALWAYS &&
			       instruction->imm > walker->address + FAR);
		return false;
	case OP_CALL:
	case OP_CALL_REGISTER:
		call(walker, instruction, state);
		return instruction->condition != ARM_ALWAYS;
	case OP_LOAD:
		if (!(instruction->list & BIT(ARM_PC)))
			return true;
		break;
	default:
		if (instruction->operation < OP_JUMP_REGISTER)
			return true;
	}
	jump(walker, instruction, state);
	return false;
}

static void merge(struct walker *walker)
{
	if (walker->forked)
		arm_state_merge(&walker->states[0], &walker->states[1]);
	walker->forked = false;
}

/* Makes the first state the one in which an instruction with `condition` is executed. */
static void fork_on(struct walker *walker, uint8_t condition)
{
	if (walker->forked && walker->condition == (condition ^ 1)) {
		struct arm_state other = walker->states[1];

		walker->states[1] = walker->states[0];
		walker->states[0] = other;
	} else if (!walker->forked || walker->condition != condition) {
		merge(walker);
		walker->states[1] = walker->states[0];
	}
	walker->forked = true;
	walker->condition = condition;
}

static struct instruction fetch(struct walker *walker)
{
	struct instruction instruction = chart_decode(walker->trial->chart, walker->address);

	if (walker->if_then & 15) {
		instruction.condition = walker->if_then >> 4;
		walker->if_then = (walker->if_then & 0xe0) | ((walker->if_then << 1) & 0x1f);
	}
	if (instruction.operation == OP_IF_THEN)
		walker->if_then = (uint8_t)instruction.imm;
	return instruction;
}

static void claim(struct walker *walker, const struct instruction *instruction)
{
	struct arm_point point = { .frames[0] = arm_state_frame(&walker->states[0]),
				   .function = walker->trial->function,
				   .condition = ARM_ALWAYS,
				   .thumb = walker->address & 1 };

	point.frames[1] = walker->forked ? arm_state_frame(&walker->states[1]) : point.frames[0];
	if (walker->forked &&
	    memcmp(&point.frames[0], &point.frames[1], sizeof(*point.frames)) != 0)
		point.condition = walker->condition;
	if (walker->states->variable)
		choose_frame_pointer(walker->trial, point.frames, point.thumb);
	trial_claim(walker->trial, walker->address, instruction->size, &point);
}

static bool step(struct walker *walker, bool by_branch)
{
	struct trial *trial = walker->trial;
	const struct arm_chart *chart = trial->chart;
	bool is_plain = chart_holds(chart, walker->address) &&
			!chart_point(chart, walker->address) &&
			!chart->marks[chart_index(chart, walker->address)];

	if (!is_plain) {
		struct arm_frame frame = arm_state_frame(walker->states);

		if (!may_enter(walker, &frame, by_branch))
			return false;
	}

	struct instruction instruction = fetch(walker);

	if (instruction.operation == OP_INVALID ||
	    (instruction.size == 4 && chart_point(chart, walker->address + 2)))
		return stop(trial);
	if (instruction.condition < ARM_ALWAYS)
		fork_on(walker, instruction.condition);
	claim(walker, &instruction);
	/* An IT instruction leaves the flags alone, so both states carry over it. */
	if (instruction.condition >= ARM_ALWAYS && instruction.operation != OP_IF_THEN)
		merge(walker);
	if (!execute(walker, &instruction, walker->states)) {
		if (instruction.condition >= ARM_ALWAYS)
			return false;
		walker->states[0] = walker->states[1];
		walker->forked = false;
	}
	walker->after_call &= instruction.operation == OP_NOP;
	walker->address += instruction.size;
	return !trial->failed;
}

void explore_path(struct trial *trial, const struct path *path)
{
	struct walker walker = { .trial = trial,
				 .address = path->address,
				 .after_call = path->after_call,
				 .states[0] = path->state };

	for (bool by_branch = !path->after_call; step(&walker, by_branch);)
		by_branch = false;
}
