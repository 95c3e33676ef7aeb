#include "analysis/find_functions.h"

#include "analysis/entry_state.h"
#include "analysis/no_return.h"
#include "analysis/speculation.h"

/* After this many failed guesses in a row, another is made only at a prologue or a return. */
#define MAX_FAILED_GUESSES 4
/* Guessing stops once this many instructions per unit have been explored. That bounds the time. */
#define STEPS_PER_UNIT 16

/* One pass over the code. */
struct finder {
	struct frame_map *map;
	const struct instruction_set *isa;
	struct speculation speculation;
	address_list starts;   /* Of the functions that the previous pass found, in order. */
	address_list rejected; /* Entries that failed a strict attempt, and await a lenient one. */
	/* For each jump whose target is not known: the address after it, and the state to assume
	 * there. `jump_numbers` leads from that address to its index in `jumps`, plus one. */
	code_path_list jumps;
	struct map jump_numbers;
	bool guessing; /* What a guess calls may not be code, so it gets no lenient attempt. */
};

static void set_body_state(const struct finder *finder, struct mapped_function *function,
			   const struct code_path *path, bool from_jump)
{
	if (function->body_state_is_from_jump && !from_jump)
		return;
	if (!function->body_state)
		function->body_state = allocate(1, sizeof(*function->body_state));
	*function->body_state = path->state;
	state_generalize(function->body_state, finder->isa);
	function->body_state_is_from_jump = from_jump;
}

/* Tries `path` as a part of function `index`, and then the code after each call that it makes. */
static bool extend_function(struct finder *finder, uint32_t index, const struct code_path *path,
			    enum strictness strictness)
{
	struct speculation *speculation = &finder->speculation;
	struct mapped_function *function = &finder->map->functions.at[index];

	if (!speculation_try(speculation, index, path, strictness))
		return false;
	/* Taking them in order reaches each block through the fewest calls that may not return. */
	for (size_t i = 0; i < speculation->returns.count; i++) {
		set_body_state(finder, function, &speculation->returns.at[i], false);
		if (!speculation->returns.at[i].is_dead)
			speculation_try(speculation, index, &speculation->returns.at[i],
					STRICTNESS_STRICT);
	}
	EACH (jump, speculation->jumps) {
		set_body_state(finder, function, jump, true);
		code_paths_add(&finder->jumps, jump->address, false, function->body_state);
		map_slot(&finder->jump_numbers, without_mode(finder->isa, jump->address), 0)
			->number = finder->jumps.count;
	}
	speculation->returns.count = speculation->jumps.count = 0;
	return true;
}

static void mark_start(struct frame_map *map, uint64_t entry)
{
	if (frame_map_owns(map, entry))
		*frame_map_marks(map, entry) |=
			MARK_START | (entry & map->code.isa->mode_bit ? MARK_START_MODE : 0);
}

/* The next part begins with a function. */
static uint32_t last_limit(const struct frame_map *map)
{
	return frame_map_holds(map, map->own.end) ? (uint32_t)(map->own.end - map->code.start)
						  : NO_LIMIT;
}

static bool add_function(struct finder *finder, uint64_t entry, enum strictness strictness)
{
	struct frame_map *map = finder->map;
	uint64_t start = without_mode(finder->isa, entry);
	size_t next = RANK(finder->starts, start);
	struct code_path path = { .address = entry };

	entry_state_init(&path.state, map, entry);
	*PUSH(map->functions) = (struct mapped_function){
		.start = (uint32_t)(start - map->code.start),
		.limit = next < finder->starts.count
				 ? (uint32_t)(finder->starts.at[next] - map->code.start)
				 : last_limit(map),
	};
	if (extend_function(finder, (uint32_t)map->functions.count - 1, &path, strictness))
		return true;
	free(map->functions.at[--map->functions.count].exits.at);
	return false;
}

static void add_callee(struct finder *finder, uint64_t entry, enum strictness strictness)
{
	struct frame_map *map = finder->map;

	if (!frame_map_owns(map, entry) || *frame_map_marks(map, entry) & (MARK_DATA | MARK_INSIDE))
		return;

	const struct frame_point *point = frame_map_point(map, entry);
	/* What is only called through veneers would otherwise have to be guessed. */
	const uint64_t beyond =
		finder->isa->veneer_target && !(*frame_map_marks(map, entry) & MARK_VENEER)
			? finder->isa->veneer_target(map->code.file, entry)
			: 0;

	if (beyond) {
		*frame_map_marks(map, entry) |= MARK_VENEER;
		*PUSH(finder->speculation.callees) = beyond;
	}
	/* A frame at an entry means that another function ran past a call that never returns. */
	if (point && !layout_is_empty(frame_map_layout(map, point), finder->isa))
		*frame_map_marks(map, entry) |= MARK_BARRIER;
	else if (point || add_function(finder, entry, strictness))
		mark_start(map, entry);
	else if (!finder->guessing)
		*PUSH(finder->rejected) = entry;
}

/* Adds the functions that are called, and those that they call. Lenient attempts come last, so
 * that they cannot take code away from the sound functions. */
static void add_callees(struct finder *finder)
{
	address_list *callees = &finder->speculation.callees, *rejected = &finder->rejected;

	while (callees->count || rejected->count) {
		if (callees->count)
			add_callee(finder, callees->at[--callees->count], STRICTNESS_STRICT);
		else
			add_callee(finder, rejected->at[--rejected->count], STRICTNESS_LENIENT);
	}
}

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

	const bool is_kept = extend_function(finder, gap->owner, &path, STRICTNESS_GUESS);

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
	       add_function(finder, entry, STRICTNESS_GUESS) ||
	       (!block_first && guess_block(finder, gap)) ||
	       (mode_bit && add_function(finder, entry ^ mode_bit, STRICTNESS_GUESS));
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

static void fill_gaps(struct finder *finder)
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
				add_callees(finder);
				continue;
			}
		}
		gap.address += finder->isa->alignment;
	}
}

/* Marks as data whatever lies between the file's executable sections. */
static void mark_outside_code(struct frame_map *map)
{
	uint64_t at = map->own.start;

	EACH (span, map->code.file->code) {
		for (; at < span->start && frame_map_owns(map, at); at += map->code.isa->alignment)
			*frame_map_marks(map, at) = MARK_DATA;
		at = MAX(at, span->end);
	}
}

/* Whether the instruction before `address` may run on into it. */
static bool is_fallen_into(const struct frame_map *map, uint64_t address)
{
	const struct instruction_set *isa = map->code.isa;
	uint64_t at = without_mode(isa, address) - isa->alignment;
	const struct frame_point *point = frame_map_point_over(map, at);

	if (!point)
		return false;
	at -= frame_map_point(map, at) ? 0 : isa->alignment;

	const struct instruction before = frame_map_decode(map, at | point->mode);

	return is_conditional(&before) ||
	       !(before.operation >= OP_BRANCH || before.operation == OP_NOP ||
		 before.operation == OP_TRAP ||
		 (before.operation == OP_LOAD && transfers(&before, isa->pc)));
}

/* What seems to be a branch in another part may be data. So its target is taken for a function only
 * once the rest is explored, and only where that leaves room for one. */
static void add_hinted(struct finder *finder, uint64_t entry)
{
	const struct frame_map *map = finder->map;
	const struct frame_point *point = frame_map_point(map, entry);

	if (is_fallen_into(map, entry) ||
	    (point && (point->mode != (entry & finder->isa->mode_bit) ||
		       !layout_is_empty(frame_map_layout(map, point), finder->isa))))
		return;
	add_callee(finder, entry, STRICTNESS_STRICT);
	add_callees(finder);
}

/* Explores from the marked starts, and then guesses at what is left. */
static void run_pass(struct frame_map *map, address_list starts, address_list hints)
{
	struct finder finder = { .map = map, .isa = map->code.isa, .starts = starts };

	mark_outside_code(map);
	speculation_init(&finder.speculation, map);
	for (uint32_t unit = frame_map_unit_count(map); unit--;)
		if (map->units[unit].marks & MARK_START)
			*PUSH(finder.speculation.callees) =
				map->own.start + (unit << map->unit_shift) +
				(map->units[unit].marks & MARK_START_MODE ? 1 : 0);
	add_callees(&finder);
	finder.guessing = true;
	fill_gaps(&finder);
	EACH (hint, hints)
		add_hinted(&finder, *hint);

	EACH (function, map->functions) {
		free(function->body_state);
		function->body_state = NULL;
	}
	speculation_deinit(&finder.speculation);
	map_deinit(&finder.jump_numbers);
	RELEASE(finder.jumps);
	RELEASE(finder.rejected);
}

/* A function that is only reached by a tail call is first taken for a part of its caller. It still
 * shows where the function before it ends. */
static void add_changes_of_owner(const struct frame_map *map, address_list *starts)
{
	uint32_t owner = 0;

	for (uint64_t at = map->own.start; frame_map_owns(map, at);
	     at += map->code.isa->alignment) {
		const struct frame_point *point = frame_map_point(map, at);

		if (!point || point->function == owner)
			continue;
		owner = point->function;
		if (layout_is_empty(frame_map_layout(map, point), map->code.isa) &&
		    !map->functions.at[owner].is_late_guess)
			*PUSH(*starts) = at;
	}
}

/* The first pass learns where functions start and where data lies. The second knows both from the
 * outset, so it does not run past the calls that never return. */
static void run_both_passes(struct frame_map *map, address_list hints)
{
	address_list starts = { 0 };

	run_pass(map, starts, hints);
	EACH (function, map->functions)
		if (!function->is_late_guess)
			*PUSH(starts) = function_start(map, function);
	add_changes_of_owner(map, &starts);
	SORT(starts, compare_first_u64);
	frame_map_clear(map);
	run_pass(map, starts, (address_list){ 0 });
	RELEASE(starts);
}

static void mark_listed_start(struct frame_map *map, uint64_t entry)
{
	mark_start(map, entry);
	if (frame_map_owns(map, entry))
		*frame_map_marks(map, entry) |= MARK_LISTED;
}

struct frame_map *find_functions_in_span(const struct instruction_set *isa,
					 const struct elf_file *file, struct span span,
					 uint64_t entry)
{
	struct code_range code;

	if (!code_range_init(&code, isa, file, span))
		return NULL;

	struct frame_map *map = frame_map_of_function(code);

	mark_listed_start(map, entry);
	run_both_passes(map, (address_list){ 0 });
	return map;
}

static void mark_what_the_file_lists(struct frame_map *map)
{
	const struct landmarks *landmarks = map->landmarks;
	const symbol_list *symbols = &module_symbols(landmarks->module)->list;
	const address_list *boundaries = &landmarks->boundaries;

	for (size_t i = RANK_BELOW(*symbols, map->own.start);
	     i < symbols->count && symbols->at[i].start < map->own.end; i++)
		if (symbol_is_entry(&symbols->at[i]))
			mark_listed_start(map, symbols->at[i].start | symbols->at[i].thumb);
	EACH (entry, landmarks->entries)
		mark_start(map, *entry);
	for (size_t i = RANK_BELOW(*boundaries, map->own.start);
	     i < boundaries->count && boundaries->at[i] < map->own.end; i++)
		*frame_map_marks(map, boundaries->at[i]) |= MARK_BARRIER;
}

/* Marks the starts that the file's calls make certain, and adds their other targets to `hints`. */
static void mark_what_is_called(struct frame_map *map, address_list *hints)
{
	const struct landmarks *landmarks = map->landmarks;

	for (struct span left = map->own;
	     (left.start = branch_index_next_target(&landmarks->branches, left)) < left.end;
	     left.start++) {
		if (*frame_map_marks(map, left.start) & MARK_START)
			continue;
		if (landmarks_is_callee(landmarks, left.start))
			mark_start(map, left.start);
		else if (branch_index_arrivals(&landmarks->branches, left.start) !=
			 ARRIVALS_FAR_JUMP)
			*PUSH(*hints) = left.start;
	}
}

struct frame_map *find_functions_in_part(const struct landmarks *landmarks, struct span span,
					 const incoming_jump_list *jumps)
{
	struct frame_map *map = frame_map_of_part(landmarks, span);
	address_list hints = { 0 };

	mark_what_the_file_lists(map);
	mark_what_is_called(map, &hints);
	EACH (jump, *jumps)
		if (jump == jumps->at || jump->target != jump[-1].target)
			*PUSH(hints) = jump->target;
	run_both_passes(map, hints);
	RELEASE(hints);
	return map;
}
