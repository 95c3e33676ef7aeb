#include "arch/arm/jump_tables.h"

#include "analysis/explore.h"
#include "arch/arm/registers.h"

#define MAX_ENTRIES 4096
/* How far from its table a case may be. */
#define MAX_REACH (1u << 20)

/* Whether an entry at `at` would lie on known code, or outside the map. */
static bool is_taken(const struct frame_map *map, uint32_t at, uint32_t width)
{
	return !frame_map_holds(map, at + width - 1) || frame_map_point(map, at) ||
	       *frame_map_marks(map, at) & MARK_START;
}

/* For tbb and tbh, whose entries count halfwords from the table. If no comparison gives the number
 * of entries, the table ends where its first case begins. */
static bool offset_table(struct speculation *speculation, uint32_t table,
			 const struct instruction *jump, const struct abstract_state *state)
{
	const struct frame_map *map = speculation->map;
	uint32_t count =
		state->compared_register == jump->rm ? state->compared_with + 1 : MAX_ENTRIES;
	uint32_t first_case = UINT32_MAX, at = table;

	for (; count-- && at < first_case && !is_taken(map, at, jump->width); at += jump->width) {
		const uint8_t *entry = map->code.bytes + (at - map->code.start);
		uint32_t target = table + 2 * (jump->width == 1 ? *entry : little16(entry));

		if (target <= at)
			break;
		first_case = MIN(first_case, target);
		explore_case(speculation, target | 1, state);
	}
	speculation_mark_data(speculation, table, at - table);
	return at > table;
}

/* For a table of addresses, or of offsets from the table. It ends where its first case begins, or
 * at an entry that cannot be a case. */
static bool word_table(struct speculation *speculation, uint32_t table, bool absolute, bool thumb,
		       const struct abstract_state *state)
{
	const struct frame_map *map = speculation->map;
	uint32_t first_case = UINT32_MAX, at = table;

	for (; at < first_case && at - table < 4 * MAX_ENTRIES && !is_taken(map, at, 4); at += 4) {
		struct cursor in = elf_cursor_at(map->code.file, at);
		uint32_t target = (uint32_t)cursor_unsigned(&in, 4) + (absolute ? 0 : table);
		bool too_far = target - table + MAX_REACH > 2 * MAX_REACH;
		bool in_table = target - table < at + 4 - table;
		bool wrong_mode = thumb ? !(target & 1) : target & 3;

		if (too_far || in_table || wrong_mode || !elf_code_span(map->code.file, target))
			break;
		if (target > table)
			first_case = MIN(first_case, target & ~1u);
		explore_case(speculation, target, state);
	}
	speculation_mark_data(speculation, table, at - table);
	return at > table;
}

/* For addls pc, pc, rN, lsl #2. The default's branch follows it, and then one for each case. */
static bool branch_table(struct speculation *speculation, uint32_t table,
			 const struct instruction *jump, const struct abstract_state *state)
{
	if (state->compared_register != jump->rm || !frame_map_holds(speculation->map, table) ||
	    frame_map_decode(speculation->map, table).operation != OP_BRANCH)
		return false;
	for (uint32_t i = 0; i <= MIN(state->compared_with, MAX_ENTRIES); i++)
		speculation_queue(speculation, table + 4 * i, state);
	return true;
}

bool arm_explore_jump_table(struct speculation *speculation, uint64_t address,
			    const struct instruction *jump, const struct abstract_state *state)
{
	bool thumb = address & 1, from_pc = jump->rn == ARM_PC && jump->operation != OP_LOAD;
	uint32_t next = (uint32_t)address - thumb + jump->size;
	uint32_t table = (uint32_t)(from_pc ? address + 8 : state->last_address);

	if (jump->operation == OP_JUMP_BY_OFFSET)
		return offset_table(speculation, next, jump, state);
	if ((from_pc && thumb) || table - next > 8 || table % 4)
		return false;
	if (from_pc && jump->operation == OP_JUMP_COMPUTED)
		return branch_table(speculation, table, jump, state);
	return word_table(speculation, table, jump->operation == OP_JUMP_LOADED, thumb, state) ||
	       word_table(speculation, table, true, thumb, state);
}
