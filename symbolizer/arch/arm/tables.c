/* The jump tables that gcc and clang put into the code, right after the jump. */
#include "arch/arm/trial.h"

#define MAX_ENTRIES 4096
#define MAX_REACH (1u << 20)

/* Whether a table's entry at `at` would lie on something that is known to be no part of it. */
static bool is_taken(const struct arm_chart *chart, uint32_t at, uint32_t width)
{
	return !chart_holds(chart, at + width - 1) || chart_point(chart, at) ||
	       chart->marks[chart_index(chart, at)] & MARK_START;
}

/* With no bound, a table ends where its first case begins. */
static bool offset_table(struct trial *trial, uint32_t table, const struct instruction *jump,
			 const struct arm_state *state)
{
	const struct arm_chart *chart = trial->chart;
	uint32_t count = state->compared == jump->rm ? state->bound + 1 : MAX_ENTRIES;
	uint32_t first_case = UINT32_MAX, at = table;

	for (; count-- && at < first_case && !is_taken(chart, at, jump->width); at += jump->width) {
		const uint8_t *entry = chart->code + (at - chart->start);
		uint32_t target = table + 2 * (jump->width == 1 ? *entry : little16(entry));

		if (target <= at)
			break;
		first_case = MIN(first_case, target);
		explore_branch(trial, target | 1, state);
	}
	trial_mark_data(trial, table, at - table);
	return at > table;
}

static bool word_table(struct trial *trial, uint32_t table, bool absolute, uint32_t thumb,
		       const struct arm_state *state)
{
	const struct arm_chart *chart = trial->chart;
	uint32_t first_case = UINT32_MAX, at = table;

	for (; at < first_case && at - table < 4 * MAX_ENTRIES && !is_taken(chart, at, 4);
	     at += 4) {
		struct cursor in = elf_cursor_at(chart->file, at);
		uint32_t target = (uint32_t)cursor_unsigned(&in, 4) + (absolute ? 0 : table);

		if (target - table + MAX_REACH > 2 * MAX_REACH || target - table < at + 4 - table ||
		    (thumb ? !(target & 1) : target & 3) || !elf_code_span(chart->file, target))
			break;
		if (target > table)
			first_case = MIN(first_case, target & ~1u);
		explore_branch(trial, target, state);
	}
	trial_mark_data(trial, table, at - table);
	return at > table;
}

/* addls pc, pc, rN, lsl #2, then the default's branch, then one branch for each case. */
static bool branch_table(struct trial *trial, uint32_t table, const struct instruction *jump,
			 const struct arm_state *state)
{
	uint32_t count = state->compared == jump->rm ? MIN(state->bound, MAX_ENTRIES) + 1 : 0;

	if (!count || !chart_holds(trial->chart, table) ||
	    chart_decode(trial->chart, table).operation != OP_BRANCH)
		return false;
	for (uint32_t i = 0; i < count; i++)
		*PUSH(trial->pending) = (struct path){ table + 4 * i, false, *state };
	return true;
}

bool explore_table(struct trial *trial, uint32_t address, const struct instruction *jump,
		   const struct arm_state *state)
{
	uint32_t thumb = address & 1, next = address - thumb + jump->size;
	bool from_pc = jump->rn == ARM_PC && jump->operation != OP_LOAD;
	uint32_t table = from_pc ? address + 8 : state->table;

	if (jump->operation == OP_JUMP_BY_OFFSET)
		return offset_table(trial, next, jump, state);
	if ((from_pc && thumb) || table - next > 8 || table % 4)
		return false;
	if (from_pc && jump->operation == OP_JUMP_COMPUTED)
		return branch_table(trial, table, jump, state);
	return word_table(trial, table, jump->operation == OP_JUMP_LOADED, thumb, state) ||
	       word_table(trial, table, true, thumb, state);
}
