#include "analysis/surroundings.h"

#include "base/map.h"

#define MAX_STEPS 4096
#define LONGEST_FUNCTION 32768
#define LONGEST_PROLOGUE 8

/* One path onward. In its state, the interrupted instruction stands for the entry. */
struct onward {
	uint64_t address;
	uint8_t if_then;
	bool has_called;
	struct abstract_state state;
	/* The registers that were last loaded from words which the path had not written itself, and
	 * the offsets of those words from the interrupted sp. */
	uint32_t popped;
	int32_t slots[MAX_REGISTERS];
	int32_t written_from; /* The path has stored nothing at or above this offset. */
};

struct search_for_return {
	const struct frame_map *map;
	const struct instruction_set *isa;
	VECTOR(struct onward) waiting;
	struct map seen; /* From an address to the value that sp had there. */
	bool sp_varies;  /* A loop moves sp, so no path shows by how much. */
};

static void execute(struct onward *path, const struct code_range *code,
		    const struct instruction *instruction)
{
	const struct value base = path->state.registers[instruction->rn];
	const int32_t word = code->isa->word_size, step = instruction->reversed ? -word : word;
	int32_t offset = base.number + (int32_t)instruction->imm;
	const bool on_stack = base.kind == VALUE_STACK;

	if (instruction->operation == OP_STORE && on_stack && offset >= 0)
		path->written_from = MAX(path->written_from, offset + (int32_t)instruction->width);
	path->popped &= ~registers_written(instruction);
	offset += instruction->reversed ? word : 0;
	for (uint32_t left = instruction->operation == OP_LOAD && on_stack ? instruction->list : 0;
	     left; left &= left - 1, offset += step) {
		path->popped |= offset >= path->written_from ? left & -left : 0;
		path->slots[__builtin_ctz(left)] = offset;
	}
	state_apply(&path->state, code, instruction);
}

/* Where the value that a register has at the end of the path was at its start. */
static struct register_rule origin_of(const struct onward *path, unsigned number, int32_t cfa)
{
	const struct value value = path->state.registers[number];

	if (path->popped & BIT(number) && path->slots[number] < cfa)
		return (struct register_rule){ PLACE_STACK, path->slots[number] - cfa };
	if (value.kind != VALUE_ENTRY)
		return (struct register_rule){ PLACE_LOST, 0 };
	return value.number == (int32_t)number
		       ? (struct register_rule){ PLACE_UNCHANGED, 0 }
		       : (struct register_rule){ PLACE_REGISTER, value.number };
}

/* `target` is the register that holds where the path returns to. */
static bool rule_of_return(const struct onward *path, const struct instruction_set *isa,
			   unsigned target, struct frame_rule *rule)
{
	const struct value sp = path->state.registers[isa->sp];
	struct register_rule *link = &rule->registers[isa->link_register];

	if (sp.kind != VALUE_STACK || sp.number < 0 || path->state.stretch)
		return false;
	*rule = (struct frame_rule){ .cfa_register = isa->sp,
				     .cfa_offset = sp.number,
				     .return_register = isa->link_register };
	for (uint32_t left = isa->callee_saved; left; left &= left - 1)
		rule->registers[__builtin_ctz(left)] =
			origin_of(path, (unsigned)__builtin_ctz(left), sp.number);
	*link = origin_of(path, target, sp.number);
	if (link->place == PLACE_UNCHANGED && target != isa->link_register)
		*link = (struct register_rule){ PLACE_REGISTER, (int32_t)target };
	return link->place != PLACE_LOST;
}

/* Returns the register that a return goes by, or NO_REGISTER for any other instruction. A call may
 * never return, so beyond one, only assembly's own way of keeping a return address counts. */
static unsigned return_register(const struct onward *path, const struct instruction_set *isa,
				const struct instruction *instruction)
{
	const bool by_register = instruction->operation == OP_JUMP_REGISTER;
	const bool by_link = by_register && instruction->rm == isa->link_register;
	const bool by_pop = instruction->operation == OP_LOAD && instruction->rn == isa->sp &&
			    instruction->writeback && transfers(instruction, isa->pc);

	if (by_register && (path->has_called || instruction->is_return) &&
	    !(path->popped & BIT(instruction->rm)))
		return instruction->rm;
	if (path->has_called || !(by_link || by_pop))
		return NO_REGISTER;
	return by_link ? isa->link_register : isa->pc;
}

/* Whether it matters to the frame if a conditional instruction is carried out. */
static bool moves_frame(const struct instruction_set *isa, const struct instruction *instruction)
{
	return registers_written(instruction) & (BIT(isa->sp) | BIT(isa->link_register)) ||
	       (instruction->writeback && instruction->rn == isa->sp);
}

static bool is_first_visit(struct search_for_return *search, const struct onward *path)
{
	const uint64_t sp = (uint32_t)path->state.registers[search->isa->sp].number;
	bool is_new;
	union map_value *earlier = map_insert(&search->seen, path->address, 0, &is_new);

	if (is_new)
		earlier->number = sp;
	search->sp_varies |= earlier->number != sp;
	return is_new;
}

/* Follows `path`, and queues its branches. Returns true if it ends in a return. */
static bool follow(struct search_for_return *search, struct onward path, struct frame_rule *rule)
{
	const struct instruction_set *isa = search->isa;

	while (frame_map_holds(search->map, path.address) && search->seen.count < MAX_STEPS &&
	       is_first_visit(search, &path)) {
		struct instruction each = frame_map_decode(search->map, path.address);

		if (path.if_then || each.operation == OP_IF_THEN)
			isa->apply_if_then(&path.if_then, &each);
		path.address += each.size;

		const bool calls = each.operation == OP_CALL || each.operation == OP_CALL_REGISTER;
		const bool jumps = (each.operation >= OP_BRANCH && !calls) ||
				   (each.operation == OP_LOAD && transfers(&each, isa->pc));

		if (each.operation == OP_INVALID || each.operation == OP_TRAP ||
		    each.operation == OP_SYSCALL ||
		    (is_conditional(&each) && !jumps && moves_frame(isa, &each)))
			return false;
		if (jumps && is_conditional(&each) && !path.if_then)
			*PUSH(search->waiting) = path;
		execute(&path, &search->map->code, &each);
		if (calls) {
			path.has_called = true;
			path.popped &= ~BIT(isa->link_register);
			path.state.registers[isa->link_register].kind = VALUE_UNKNOWN;
		} else if (each.operation == OP_BRANCH) {
			path.address = each.imm;
		} else if (jumps) {
			const unsigned target = return_register(&path, isa, &each);

			return target != NO_REGISTER && rule_of_return(&path, isa, target, rule);
		}
	}
	return false;
}

enum finding rule_from_return(const struct frame_map *map, const struct query *query,
			      struct frame_rule *rule)
{
	const struct instruction_set *isa = map->code.isa;
	struct search_for_return search = { .map = map, .isa = isa };
	struct onward *first = PUSH(search.waiting);
	bool found = false;

	/* A query about a call is for its last byte. */
	first->address = (query->vaddr + !query->interrupted) | (query->mode == MODE_THUMB);
	first->has_called = !query->interrupted;
	state_init(&first->state, isa);
	if (first->has_called)
		first->state.registers[isa->link_register].kind = VALUE_UNKNOWN;
	/* Any register may hold the return address by now. */
	for (uint32_t left = isa->caller_saved; left; left &= left - 1)
		first->state.registers[__builtin_ctz(left)] =
			(struct value){ VALUE_ENTRY, __builtin_ctz(left) };
	while (!found && !search.sp_varies && search.waiting.count)
		found = follow(&search, search.waiting.at[--search.waiting.count], rule);
	RELEASE(search.waiting);
	map_deinit(&search.seen);
	return found ? FINDING_RULE : FINDING_NONE;
}

static bool sets_up_record(const struct frame_map *map, uint64_t at)
{
	const struct instruction_set *isa = map->code.isa;
	struct abstract_state state;

	state_init(&state, isa);
	for (unsigned i = 0; i < LONGEST_PROLOGUE && frame_map_holds(map, at); i++) {
		const struct instruction each = frame_map_decode(map, at);

		if (each.operation == OP_INVALID || each.operation >= OP_BRANCH)
			break;
		state_apply(&state, &map->code, &each);
		if (state_layout(&state, isa).has_record)
			return true;
		at += each.size;
	}
	return false;
}

/* Code may also store the address that its next call will return to. */
static bool saves_link(const struct frame_map *map, uint64_t at)
{
	const struct instruction_set *isa = map->code.isa;
	const struct instruction store = frame_map_decode(map, at);

	if (store.operation != OP_STORE || store.rn != isa->sp || is_conditional(&store) ||
	    !transfers(&store, isa->link_register))
		return false;
	if (!frame_map_holds(map, at - store.size))
		return true;

	const struct instruction before = frame_map_decode(map, at - store.size);

	return before.operation != OP_ADDRESS || before.rd != isa->link_register;
}

bool follows_frame_record(const struct frame_map *map, const struct query *query)
{
	/* Only instructions of one length can be read backward. */
	const unsigned size = 4;

	for (uint64_t at = query->vaddr - query->vaddr % size;
	     query->mode == MODE_PLAIN && frame_map_holds(map, at) &&
	     query->vaddr - at < LONGEST_FUNCTION;
	     at -= size)
		if (saves_link(map, at))
			return sets_up_record(map, at);
	return false;
}
