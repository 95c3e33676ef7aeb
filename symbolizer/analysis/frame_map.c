#include "analysis/frame_map.h"

#define MAX_CODE (512u << 20)

bool code_range_init(struct code_range *code, const struct instruction_set *isa,
		     const struct elf_file *file, struct span span)
{
	uint64_t start = align_down(isa, span.start), size = align_down(isa, span.end - start);

	*code = (struct code_range){ isa, file, elf_bytes_at(file, start, size), start,
				     (uint32_t)size };
	return code->bytes && size && size <= MAX_CODE && span.end > span.start &&
	       (isa->word_size == 8 || span.end <= UINT32_MAX);
}

static struct frame_map *create(struct code_range code, struct span own)
{
	struct frame_map *map = allocate(1, sizeof(*map));

	map->code = code;
	map->own = own;
	map->unit_shift = (unsigned)__builtin_ctz(code.isa->alignment);
	map->units = allocate(frame_map_unit_count(map), sizeof(*map->units));
	map->far = allocate(1, sizeof(*map->far));
	return map;
}

struct frame_map *frame_map_of_function(struct code_range code)
{
	return create(code, (struct span){ code.start, code.start + code.size });
}

struct frame_map *frame_map_of_part(const struct landmarks *landmarks, struct span own)
{
	struct frame_map *map = create(landmarks->code, own);

	map->landmarks = landmarks;
	return map;
}

struct unit *frame_map_far_unit(const struct frame_map *map, uint64_t address)
{
	const uint64_t start = align_down(map->code.isa, address);
	union map_value *slot = map_slot(&map->far->by_address, start, 0);

	if (!slot->pointer) {
		struct unit *unit = pool_allocate(&map->far->pool, sizeof(*unit));

		unit->marks = landmarks_is_start(map->landmarks, start) ? MARK_START : 0;
		slot->pointer = *PUSH(map->far->list) = unit;
	}
	return slot->pointer;
}

static void release_results(struct frame_map *map)
{
	EACH (function, map->functions)
		RELEASE(function->exits);
	RELEASE(map->functions);
	RELEASE(map->points);
	RELEASE(map->layouts);
}

static void clear_unit(struct unit *unit)
{
	const uint8_t kept = MARK_START | MARK_START_MODE | MARK_BARRIER | MARK_LISTED;

	*unit = (struct unit){ .marks = (unit->marks & kept) |
					(unit->marks & MARK_DATA ? MARK_WAS_DATA : 0) };
}

void frame_map_clear(struct frame_map *map)
{
	release_results(map);
	for (uint32_t i = frame_map_unit_count(map); i--;)
		clear_unit(&map->units[i]);
	EACH (unit, map->far->list)
		clear_unit(*unit);
}

void frame_map_destroy(struct frame_map *map)
{
	if (!map)
		return;
	release_results(map);
	map_deinit(&map->far->by_address);
	RELEASE(map->far->list);
	pool_deinit(&map->far->pool);
	free(map->far);
	free(map->units);
	free(map);
}
