/* Guesses at the code that nothing is known to lead to. */
#include "analysis/finder.h"
#include "analysis/no_return.h"

/* After this many failed guesses in a row, another is made only at a prologue or a return. */
#define MAX_FAILED_GUESSES 4
/* Guessing stops once this many instructions per unit have been explored. That bounds the time. */
#define STEPS_PER_UNIT 16

/* A stretch of code that nothing is known to lead to. */
struct gap {
	uint64_t address, end;
	/* The function and the mode bit of the last instruction before the gap. */
	bool has_owner;
	uint32_t owner, mode;
	bool enclosed;      /* The same function goes on after the gap. */
	size_t jump_number; /* If the gap follows one of the finder's `jumps`: its index plus one.
			     */
	unsigned failed_guesses;
};

static bool jumps_anywhere(const struct mapped_function *function)
{
	EACH (exit, function->exits)
		if (!exit->target)
			return true;
	return false;
}

/* Tries the gap as a block of the function before it. */
static bool guess_block(struct finder *finder, const struct gap *gap)
{
	if (!gap->has_owner || *frame_map_marks(finder->map, gap->address) & MARK_BARRIER)
		return false;

	const struct mapped_function *owner = &finder->map->functions.at[gap->owner];
	struct code_path path = { .address = gap->address | gap->mode };

	if (gap->jump_number)
		path.state = finder->jumps.at[gap->jump_number - 1].state;
	else if (owner->body_state)
		path.state = *owner->body_state;
	else if (gap->enclosed && jumps_anywhere(owner))
		state_init(&path.state, finder->isa);
	else
		return false;
	finder->speculation.in_guessed_block = true;

	const bool is_kept = finder_extend(finder, gap->owner, &path, STRICTNESS_GUESS);

	finder->speculation.in_guessed_block = false;
	return is_kept;
}

static bool has_prologue_in_any_mode(const struct finder *finder, uint64_t address)
{
	for (unsigned mode = 0; finder->isa->is_prologue && mode <= finder->isa->mode_bit; mode++) {
		struct instruction first = frame_map_decode(finder->map, address | mode);

		if (finder->isa->is_prologue(&first))
			return true;
	}
	return false;
}

/* The instruction of four bytes that ends at `address`. Thumb cannot be read backward. */
static struct instruction instruction_before(const struct frame_map *map, uint64_t address)
{
	const unsigned size = 4;

	return address % size || !frame_map_holds(map, address - size)
		       ? (struct instruction){ .operation = OP_INVALID }
		       : frame_map_decode(map, address - size);
}

static bool follows_return(const struct frame_map *map, uint64_t address)
{
	const struct instruction before = instruction_before(map, address);

	return before.operation == OP_JUMP_REGISTER && !is_conditional(&before);
}

/* Whether it is the rest of a function whose beginning could not be followed. Taken for a function
 * of its own, it would seem to have been called by that call. */
static bool follows_unexplored_call(const struct frame_map *map, uint64_t address)
{
	const struct instruction before = instruction_before(map, address);

	return (before.operation == OP_CALL_REGISTER ||
		(before.operation == OP_CALL && !no_return_from(map, before.imm) &&
		 elf_code_span(map->code.file, before.imm))) &&
	       !is_conditional(&before) && !*frame_map_marks(map, address - before.size) &&
	       !frame_map_point(map, address - before.size);
}

/* A gap is either a function that is called through a pointer, or a block of the function before
 * it, such as a computed goto's target or an exception's landing pad. The likelier goes first. */
static bool guess_gap(struct finder *finder, const struct gap *gap)
{
	const struct frame_map *map = finder->map;
	uint64_t entry = gap->address | gap->mode, mode_bit = finder->isa->mode_bit;
	bool block_first =
		gap->enclosed || gap->jump_number || frame_map_is_of_function(map) ||
		(gap->has_owner && map->functions.at[gap->owner].body_state_is_from_jump);

	if (follows_unexplored_call(map, gap->address) &&
	    !has_prologue_in_any_mode(finder, gap->address))
		return false;
	return (block_first && guess_block(finder, gap)) ||
	       finder_add_function(finder, entry, STRICTNESS_GUESS) ||
	       (!block_first && guess_block(finder, gap)) ||
	       (mode_bit && finder_add_function(finder, entry ^ mode_bit, STRICTNESS_GUESS));
}

static void find_gap_end(const struct frame_map *map, struct gap *gap)
{
	if (gap->end <= gap->address)
		for (gap->end = gap->address;
		     frame_map_owns(map, gap->end) && !frame_map_point(map, gap->end);)
			gap->end += map->code.isa->alignment;

	const struct frame_point *next = frame_map_point(map, gap->end);

	gap->enclosed = gap->has_owner && next && next->function == gap->owner;
}

/* Guesses are limited because, without section headers, a gap can be all the read-only data. */
static bool is_worth_a_guess(const struct finder *finder, struct gap *gap)
{
	uint64_t max_steps = STEPS_PER_UNIT * (uint64_t)(frame_map_unit_count(finder->map) + 64);

	return finder->speculation.steps < max_steps &&
	       (gap->failed_guesses++ < MAX_FAILED_GUESSES ||
		has_prologue_in_any_mode(finder, gap->address) ||
		follows_return(finder->map, gap->address));
}

void finder_fill_gaps(struct finder *finder)
{
	struct frame_map *map = finder->map;
	struct gap gap = { .address = map->own.start, .mode = finder->isa->mode_bit };

	while (frame_map_owns(map, gap.address)) {
		const struct frame_point *point = frame_map_point(map, gap.address);

		if (point) {
			gap = (struct gap){ .address = gap.address,
					    .end = gap.end,
					    .has_owner = true,
					    .owner = point->function,
					    .mode = point->mode };
		} else if (*frame_map_marks(map, gap.address) &
			   (MARK_DATA | MARK_WAS_DATA | MARK_INSIDE)) {
			gap.failed_guesses = 0;
		} else {
			struct instruction first = frame_map_decode(map, gap.address | gap.mode);

			if (!gap.jump_number)
				gap.jump_number =
					map_get(&finder->jump_numbers, gap.address, 0).number;
			if (first.operation == OP_NOP && !gap.jump_number) {
				gap.address += first.size;
				continue;
			}
			find_gap_end(map, &gap);
			if (is_worth_a_guess(finder, &gap) && guess_gap(finder, &gap) &&
			    frame_map_point(map, gap.address)) {
				finder_add_callees(finder);
				continue;
			}
		}
		gap.address += finder->isa->alignment;
	}
}
