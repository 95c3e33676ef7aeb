#include "analysis/find_functions.h"

#include "analysis/finder.h"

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
	finder_add_callee(finder, entry, STRICTNESS_STRICT);
	finder_add_callees(finder);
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
	finder_add_callees(&finder);
	finder.guessing = true;
	finder_fill_gaps(&finder);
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
	finder_mark_start(map, entry);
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
		finder_mark_start(map, *entry);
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
			finder_mark_start(map, left.start);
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
