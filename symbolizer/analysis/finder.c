#include "analysis/finder.h"

#include "analysis/entry_state.h"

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

bool finder_extend(struct finder *finder, uint32_t index, const struct code_path *path,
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

void finder_mark_start(struct frame_map *map, uint64_t entry)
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

bool finder_add_function(struct finder *finder, uint64_t entry, enum strictness strictness)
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
	if (finder_extend(finder, (uint32_t)map->functions.count - 1, &path, strictness))
		return true;
	free(map->functions.at[--map->functions.count].exits.at);
	return false;
}

void finder_add_callee(struct finder *finder, uint64_t entry, enum strictness strictness)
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
	else if (point || finder_add_function(finder, entry, strictness))
		finder_mark_start(map, entry);
	else if (!finder->guessing)
		*PUSH(finder->rejected) = entry;
}

void finder_add_callees(struct finder *finder)
{
	address_list *callees = &finder->speculation.callees, *rejected = &finder->rejected;

	while (callees->count || rejected->count) {
		if (callees->count)
			finder_add_callee(finder, callees->at[--callees->count], STRICTNESS_STRICT);
		else
			finder_add_callee(finder, rejected->at[--rejected->count],
					  STRICTNESS_LENIENT);
	}
}
