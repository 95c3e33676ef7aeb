#include "analysis/frame_map.h"

#include <string.h>

#define MAX_CODE (512u << 20)

struct frame_map *frame_map_create(const struct instruction_set *isa, const struct elf_file *file,
				   struct span span, bool single_function)
{
	uint64_t start = align_down(isa, span.start), size = align_down(isa, span.end - start);
	const uint8_t *bytes = elf_bytes_at(file, start, size);

	if (!bytes || !size || size > MAX_CODE || span.end < start ||
	    (isa->word_size == 4 && span.end > UINT32_MAX))
		return NULL;

	struct frame_map *map = allocate(1, sizeof(*map));

	map->code = (struct code_range){ isa, file, bytes, start, (uint32_t)size };
	map->single_function = single_function;
	map->unit_shift = (unsigned)__builtin_ctz(isa->alignment);
	map->marks = allocate(frame_map_unit_count(map), sizeof(*map->marks));
	map->point_numbers = allocate(frame_map_unit_count(map), sizeof(*map->point_numbers));
	return map;
}

static void release_results(struct frame_map *map)
{
	EACH (function, map->functions)
		RELEASE(function->exits);
	RELEASE(map->functions);
	RELEASE(map->points);
	RELEASE(map->layouts);
}

void frame_map_clear(struct frame_map *map)
{
	release_results(map);
	memset(map->point_numbers, 0, frame_map_unit_count(map) * sizeof(*map->point_numbers));
}

void frame_map_destroy(struct frame_map *map)
{
	if (!map)
		return;
	release_results(map);
	map_deinit(&map->no_return);
	free(map->marks);
	free(map->point_numbers);
	free(map);
}
