#include "report/html_lane_totals.h"

#include <math.h>

/* The time of the waits that represent a pool. */
struct representatives {
	double state_us[LANE_STATES], all_us;
};

enum pool_sort {
	POOL_BLOCKED,
	POOL_PREEMPTED,
	POOLS
};

static void add_wait(double *state_us, const struct lane_wait *wait)
{
	state_us[lane_blocked_state(wait)] += (double)(wait->woken_us - wait->from_us);
	state_us[lane_runnable_state(wait)] += (double)(wait->to_us - wait->woken_us);
}

static void add_representative(struct representatives pools[POOLS], const struct lane_wait *wait)
{
	struct representatives *pool =
		&pools[wait->wait->flags & WAIT_PREEMPTED ? POOL_PREEMPTED : POOL_BLOCKED];

	if (!(wait->wait->end_flags & WAIT_END_REPRESENTS))
		return;
	add_wait(pool->state_us, wait);
	pool->all_us += (double)(wait->to_us - wait->from_us);
}

/* As in profile/wait_pools.c, a pool that has no representative in its own stretch goes by all
 * those of its thread. */
static void divide_pools(struct lane *lane, bool is_focused)
{
	const enum lane_state plain[POOLS] = { is_focused ? LANE_FILTERED : LANE_BLOCKED,
					       is_focused ? LANE_FILTERED : LANE_RUNNABLE };
	struct representatives all[POOLS] = { 0 };
	size_t next = 0;

	EACH (wait, lane->waits)
		add_representative(all, wait);
	EACH (stretch, lane->stretches) {
		const struct wait_pool *pools[POOLS] = { &stretch->record->blocked,
							 &stretch->record->preempted };
		struct representatives own[POOLS] = { 0 };

		for (; next < lane->waits.count && lane->waits.at[next].to_us <= stretch->to_us;
		     next++)
			add_representative(own, &lane->waits.at[next]);
		for (enum pool_sort pool = 0; pool < POOLS; pool++) {
			const struct representatives *by =
				own[pool].all_us > 0 ? &own[pool] : &all[pool];
			const double time_us = (double)pools[pool]->time_us;

			if (by->all_us <= 0)
				stretch->state_us[plain[pool]] += time_us;
			for (size_t state = 0; by->all_us > 0 && state < LANE_STATES; state++)
				stretch->state_us[state] +=
					time_us * by->state_us[state] / by->all_us;
			if (all[pool].all_us <= 0 && !is_focused)
				lane->wait_count += (double)pools[pool]->count;
		}
	}
}

static void find_life(struct lane *lane)
{
	lane->from_us = UINT64_MAX;
	if (lane->waits.count) {
		lane->from_us = lane->waits.at->from_us;
		lane->to_us = lane->waits.at[lane->waits.count - 1].to_us;
	}
	EACH (stretch, lane->stretches) {
		lane->from_us = MIN(lane->from_us, stretch->from_us);
		lane->to_us = MAX(lane->to_us, stretch->to_us);
		if (stretch > lane->stretches.at)
			lane->total_us[LANE_ABSENT] +=
				(double)(stretch->from_us - stretch[-1].to_us);
	}
	lane->from_us = MIN(lane->from_us, lane->to_us);
}

void lane_add_up(struct lane *lane, bool is_focused)
{
	double *total_us = lane->total_us;

	find_life(lane);
	divide_pools(lane, is_focused);
	EACH (wait, lane->waits) {
		add_wait(total_us, wait);
		lane->wait_count += wait->is_filtered ? 0 : wait->wait->count;
	}
	EACH (stretch, lane->stretches) {
		stretch->state_us[LANE_RUNNING] = (double)stretch->record->running_us;
		for (size_t state = 0; state < LANE_STATES; state++)
			total_us[state] += stretch->state_us[state];
	}

	double left_us = (double)(lane->to_us - lane->from_us);

	for (size_t state = 0; state < LANE_STATES; state++)
		left_us -= total_us[state];
	total_us[LANE_STATES] = fmax(left_us, 0);
	lane->busy_us += total_us[LANE_RUNNING] + total_us[LANE_RUNNABLE] + total_us[LANE_ON_LOCK];
}
