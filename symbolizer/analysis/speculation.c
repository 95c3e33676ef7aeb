#include "analysis/speculation.h"

#include <string.h>

#include "analysis/explore.h"

void speculation_init(struct speculation *speculation, struct frame_map *map)
{
	*speculation = (struct speculation){ .map = map };
}

void speculation_deinit(struct speculation *speculation)
{
	RELEASE(speculation->returns);
	RELEASE(speculation->jumps);
	RELEASE(speculation->callees);
	RELEASE(speculation->pending);
	RELEASE(speculation->undos);
	map_deinit(&speculation->layout_numbers);
	map_deinit(&speculation->point_numbers);
}

void speculation_queue(struct speculation *speculation, uint64_t address,
		       const struct abstract_state *state)
{
	code_paths_add(&speculation->pending, address, false, state);
	speculation->pending.at[speculation->pending.count - 1].from = speculation->from;
}

static bool is_layout(const struct frame_map *map, uint64_t number,
		      const struct frame_layout *layout)
{
	return number && !memcmp(&map->layouts.at[number - 1], layout, sizeof(*layout));
}

uint32_t speculation_add_layout(struct speculation *speculation, const struct frame_layout *layout)
{
	struct frame_map *map = speculation->map;

	/* Most instructions leave the frame as it was. */
	if (is_layout(map, speculation->last_layout, layout))
		return speculation->last_layout - 1;
	for (uint64_t hash = hash_bytes(layout, sizeof(*layout));; hash++) {
		union map_value *slot = map_slot(&speculation->layout_numbers, hash, 0);

		if (!slot->number) {
			*PUSH(map->layouts) = *layout;
			slot->number = map->layouts.count;
		}
		if (is_layout(map, slot->number, layout)) {
			speculation->last_layout = (uint32_t)slot->number;
			return speculation->last_layout - 1;
		}
	}
}

/* Returns the point's index plus one. */
static uint32_t add_point(struct speculation *speculation, const struct frame_point *point)
{
	struct frame_map *map = speculation->map;
	uint64_t key[2];

	_Static_assert(sizeof(key) == sizeof(*point), "A point is its own key.");
	if (speculation->last_point &&
	    !memcmp(&map->points.at[speculation->last_point - 1], point, sizeof(*point)))
		return speculation->last_point;
	memcpy(key, point, sizeof(key));

	union map_value *slot = map_slot(&speculation->point_numbers, key[0], key[1]);

	if (!slot->number) {
		*PUSH(map->points) = *point;
		slot->number = map->points.count;
	}
	return speculation->last_point = (uint32_t)slot->number;
}

static inline void add_mark(struct speculation *speculation, struct unit *unit, uint8_t mark,
			    bool sets_point)
{
	*PUSH(speculation->undos) = (struct undo){ unit, unit->marks, sets_point };
	unit->marks |= mark;
}

void speculation_add_instruction(struct speculation *speculation, uint64_t address, unsigned size,
				 const struct frame_point *point)
{
	const struct frame_map *map = speculation->map;
	const unsigned alignment = map->code.isa->alignment;
	struct unit *unit = frame_map_unit(map, address);

	speculation->steps++;
	add_mark(speculation, unit, 0, true);
	unit->point_number = add_point(speculation, point);
	if (size > alignment)
		add_mark(speculation, frame_map_unit(map, address + alignment), MARK_INSIDE, false);
}

void speculation_mark_data(struct speculation *speculation, uint64_t address, uint32_t size)
{
	const struct frame_map *map = speculation->map;
	uint64_t first = align_down(map->code.isa, address), length = address - first + size;

	for (uint64_t at = first; at - first < length; at += map->code.isa->alignment)
		if (frame_map_holds(map, at))
			add_mark(speculation, frame_map_unit(map, at), MARK_DATA, false);
}

static void roll_back(struct speculation *speculation)
{
	while (speculation->undos.count) {
		struct undo undo = speculation->undos.at[--speculation->undos.count];

		undo.unit->marks = undo.marks;
		if (undo.clears_point)
			undo.unit->point_number = 0;
	}
}

bool speculation_try(struct speculation *speculation, uint32_t function,
		     const struct code_path *path, enum strictness strictness)
{
	struct mapped_function *current = &speculation->map->functions.at[function];
	const struct mapped_function before = *current;
	size_t returns = speculation->returns.count, jumps = speculation->jumps.count;
	size_t callees = speculation->callees.count;

	speculation->function = function;
	speculation->strictness = strictness;
	speculation->failed = false;
	speculation->undos.count = speculation->pending.count = 0;
	explore_path(speculation, path);
	while (speculation->pending.count && !speculation->failed)
		explore_path(speculation, &speculation->pending.at[--speculation->pending.count]);
	if (!speculation->failed)
		return true;
	roll_back(speculation);
	speculation->returns.count = returns;
	speculation->jumps.count = jumps;
	speculation->callees.count = callees;
	current->exits.count = before.exits.count;
	current->frame_pointer = before.frame_pointer;
	current->sp_varies = before.sp_varies;
	current->returns_by_copy = before.returns_by_copy;
	return false;
}
