#include "core/stack_looks.h"

#define FIRST_INTERVAL_US 10000u
#define LONGEST_INTERVAL_US 400000u
#define SELDOM_INTERVAL_US 2000000u
#define SELDOM_COST 4u
/* On average there is one look in this time, and one more for each 16 MiB of its stack. */
#define LOOK_COST_US 50000u
#define BURST_US 6000000u

bool look_budget_allows(const struct look_budget *budget, uint64_t now_us)
{
	return budget->spent_until_us <= now_us + BURST_US;
}

bool look_take(struct look_schedule *schedule, struct look_budget *budget, uint64_t now_us,
	       size_t size, bool is_seldom)
{
	if (now_us < schedule->next_us ||
	    (!schedule->has_run && schedule->interval_us >= LONGEST_INTERVAL_US))
		return false;
	if (schedule->interval_us < LONGEST_INTERVAL_US)
		schedule->interval_us += FIRST_INTERVAL_US + schedule->interval_us / 2;
	schedule->next_us = now_us + (is_seldom ? SELDOM_INTERVAL_US : schedule->interval_us);
	schedule->has_run = false;
	if (budget->spent_until_us < now_us)
		budget->spent_until_us = now_us;
	budget->spent_until_us +=
		(uint32_t)((is_seldom ? SELDOM_COST : 1) + (size >> 24)) * (uint64_t)LOOK_COST_US;
	return true;
}
