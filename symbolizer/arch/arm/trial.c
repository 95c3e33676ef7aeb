#include "arch/arm/trial.h"

#include <string.h>

bool trial_object(struct trial *trial)
{
	trial->failed |= trial->rigour != RIGOUR_LENIENT;
	return !trial->failed;
}

static void add_mark(struct trial *trial, size_t index, uint8_t mark, bool claimed)
{
	*PUSH(trial->undos) = (struct undo){ (uint32_t)index, trial->chart->marks[index], claimed };
	trial->chart->marks[index] |= mark;
}

static uint32_t intern_point(struct trial *trial, const struct arm_point *point)
{
	struct arm_chart *chart = trial->chart;

	/* Most instructions leave the frame as it was. */
	if (trial->last_cell &&
	    !memcmp(&chart->points.at[trial->last_cell - 1], point, sizeof(*point)))
		return trial->last_cell;
	for (uint64_t hash = hash_bytes(point, sizeof(*point));; hash++) {
		union map_value *slot = map_slot(&trial->point_index, hash, 0);

		if (!slot->number) {
			*PUSH(chart->points) = *point;
			slot->number = chart->points.count;
		}
		if (!memcmp(&chart->points.at[slot->number - 1], point, sizeof(*point)))
			return trial->last_cell = (uint32_t)slot->number;
	}
}

void trial_claim(struct trial *trial, uint32_t address, unsigned size,
		 const struct arm_point *point)
{
	size_t index = chart_index(trial->chart, address);

	trial->steps++;
	add_mark(trial, index, 0, true);
	trial->chart->cells[index] = intern_point(trial, point);
	if (size == 4)
		add_mark(trial, index + 1, MARK_INSIDE, false);
}

void trial_mark_data(struct trial *trial, uint32_t address, uint32_t size)
{
	for (uint32_t at = address & ~1u; at < address + size; at += 2)
		if (chart_holds(trial->chart, at))
			add_mark(trial, chart_index(trial->chart, at), MARK_DATA, false);
}

static void roll_back(struct trial *trial)
{
	while (trial->undos.count) {
		struct undo undo = trial->undos.at[--trial->undos.count];

		trial->chart->marks[undo.index] = undo.marks;
		if (undo.claimed)
			trial->chart->cells[undo.index] = 0;
	}
}

bool trial_run(struct trial *trial, uint32_t function, const struct path *path, enum rigour rigour)
{
	const struct arm_function before = trial->chart->functions.at[function];
	size_t returns = trial->returns.count, jumps = trial->jumps.count;
	size_t callees = trial->callees.count;

	trial->function = function;
	trial->rigour = rigour;
	trial->failed = false;
	trial->undos.count = trial->pending.count = 0;
	explore_path(trial, path);
	while (trial->pending.count && !trial->failed) {
		struct path next = trial->pending.at[--trial->pending.count];

		explore_path(trial, &next);
	}
	if (!trial->failed)
		return true;
	roll_back(trial);
	trial->returns.count = returns;
	trial->jumps.count = jumps;
	trial->callees.count = callees;
	trial_function(trial)->exits.count = before.exits.count;
	trial_function(trial)->frame_pointer = before.frame_pointer;
	trial_function(trial)->jumps_anywhere = before.jumps_anywhere;
	return false;
}

void trial_deinit(struct trial *trial)
{
	RELEASE(trial->returns);
	RELEASE(trial->jumps);
	RELEASE(trial->callees);
	RELEASE(trial->pending);
	RELEASE(trial->undos);
	map_deinit(&trial->point_index);
}
