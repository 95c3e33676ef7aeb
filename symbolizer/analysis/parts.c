#include "analysis/parts.h"

#include "analysis/find_functions.h"

/* The most places that are tried as the owner of one block. */
#define MAX_SOURCES 3

struct part {
	struct frame_map *map;
	incoming_jump_list jumps;
};

/* A part begins at the first certain start of a function in a cell, and ends at that of the next
 * cell which has one. */
struct cell {
	bool has_looked;
	uint64_t cut; /* That start, or the cell's end if it has none. */
	/* The parts that hold the code before the cut and from it on, or null. */
	struct part *before, *after;
};

struct parts {
	struct landmarks landmarks;
	struct cell *cells;
	size_t cell_count;
	VECTOR(struct part *) mapped;
};

struct parts *parts_open(const struct instruction_set *isa, struct module *module,
			 struct span within)
{
	const struct elf_file *file = module_binary(module);
	struct span all = file->code.count ? *file->code.at : (struct span){ 0 };
	struct code_range code;

	EACH (span, file->code)
		if (elf_bytes_at(file, all.start, span->end - all.start))
			all.end = span->end;
	all.start = MAX(all.start, align_down(isa, within.start + isa->alignment - 1));
	all.end = MIN(all.end, within.end);
	if (!code_range_init(&code, isa, file, all))
		return NULL;

	struct parts *parts = allocate(1, sizeof(*parts));

	landmarks_init(&parts->landmarks, code, module);
	parts->cell_count = (code.size - 1) / CELL_SIZE + 1;
	parts->cells = allocate(parts->cell_count, sizeof(*parts->cells));
	/* The first part begins with the code. */
	parts->cells[0] = (struct cell){ .has_looked = true, .cut = code.start };
	return parts;
}

void parts_close(struct parts *parts)
{
	if (!parts)
		return;
	EACH (part, parts->mapped) {
		frame_map_destroy((*part)->map);
		RELEASE((*part)->jumps);
		free(*part);
	}
	RELEASE(parts->mapped);
	free(parts->cells);
	landmarks_deinit(&parts->landmarks);
	free(parts);
}

static struct span cell_span(const struct parts *parts, size_t index)
{
	const struct code_range *code = &parts->landmarks.code;

	return (struct span){ code->start + index * CELL_SIZE,
			      code->start + MIN((index + 1) * CELL_SIZE, code->size) };
}

static uint64_t cut_of(struct parts *parts, size_t index)
{
	struct cell *cell = &parts->cells[index];

	if (!cell->has_looked)
		cell->cut = landmarks_first_start(&parts->landmarks, cell_span(parts, index));
	cell->has_looked = true;
	return cell->cut;
}

static bool has_cut(struct parts *parts, size_t index)
{
	return cut_of(parts, index) < cell_span(parts, index).end;
}

/* Maps the part that begins at the cut of cell `first`. */
static void map_part(struct parts *parts, size_t first)
{
	struct part *part = *PUSH(parts->mapped) = allocate(1, sizeof(*part));
	struct span span = { cut_of(parts, first), cell_span(parts, first).end };

	parts->cells[first].after = part;
	for (size_t i = first + 1; i < parts->cell_count; i++) {
		parts->cells[i].before = part;
		span.end = cut_of(parts, i);
		if (has_cut(parts, i))
			break;
	}
	branch_index_list_jumps(&parts->landmarks.branches, span, &part->jumps);
	part->map = find_functions_in_part(&parts->landmarks, span, &part->jumps);
}

static const struct part *part_at(struct parts *parts, uint64_t vaddr)
{
	size_t index = (size_t)(vaddr - parts->landmarks.code.start) / CELL_SIZE;
	struct cell *cell = &parts->cells[index];
	struct part **part = vaddr < cut_of(parts, index) ? &cell->before : &cell->after;

	if (!*part) {
		while (cut_of(parts, index) > vaddr || !has_cut(parts, index))
			index--;
		map_part(parts, index);
	}
	return *part;
}

static bool has_frame(const struct frame_map *map, const struct frame_point *point)
{
	return point && !layout_is_empty(frame_map_layout(map, point), map->code.isa);
}

/* Code that a function of another part jumps to, such as a cold block or a linker's veneer, has
 * that function's frame. Returns the map which has followed such a jump to `vaddr`, or null. */
static const struct frame_map *map_of_source(struct parts *parts, const struct part *part,
					     uint64_t vaddr)
{
	const struct instruction_set *isa = parts->landmarks.code.isa;
	size_t rank = RANK(part->jumps, vaddr | isa->mode_bit);

	for (unsigned i = 0; i < MAX_SOURCES && rank; i++) {
		const struct incoming_jump *jump = &part->jumps.at[--rank];
		const struct span between = { without_mode(isa, jump->target),
					      align_down(isa, vaddr) + isa->alignment };

		if (landmarks_first_start(&parts->landmarks, between) < between.end)
			break;

		const struct frame_map *map = part_at(parts, jump->site)->map;

		if (has_frame(map, frame_map_point_over(map, vaddr)))
			return map;
	}
	return NULL;
}

static bool is_known_frame(const struct frame_map *map, uint64_t vaddr)
{
	const struct frame_point *point = frame_map_point_over(map, vaddr);

	return has_frame(map, point) && !point->in_guessed_block;
}

/* Routines in assembly share blocks, by short or conditional jumps that the index lacks. A part can
 * be tiny, so all those within a cell's length are asked. */
static const struct frame_map *map_of_neighbour(struct parts *parts, struct span own,
						uint64_t vaddr, bool goes_up)
{
	const uint64_t first = goes_up ? own.end : own.start - 1;

	for (uint64_t at = first; code_range_holds(&parts->landmarks.code, at) &&
				  (goes_up ? at - first : first - at) < CELL_SIZE;) {
		const struct frame_map *map = part_at(parts, at)->map;

		if (is_known_frame(map, vaddr))
			return map;
		at = goes_up ? map->own.end : map->own.start - 1;
	}
	return NULL;
}

const struct frame_map *parts_map_for(struct parts *parts, uint64_t vaddr)
{
	if (!code_range_holds(&parts->landmarks.code, vaddr))
		return NULL;

	const struct part *part = part_at(parts, vaddr);

	if (is_known_frame(part->map, vaddr))
		return part->map;

	const struct frame_point *point = frame_map_point_over(part->map, vaddr);
	const struct frame_map *other = map_of_source(parts, part, vaddr);

	if (!other && (!point || point->in_guessed_block))
		other = map_of_neighbour(parts, part->map->own, vaddr, false)
				?: map_of_neighbour(parts, part->map->own, vaddr, true);
	return other ? other : part->map;
}
