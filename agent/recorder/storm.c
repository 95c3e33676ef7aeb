#include "recorder/storm.h"

#include "core/sys.h"
#include "recorder/jitter.h"

/* Every switch gets a stack up to this many a second, and in a burst of BURST more. */
#define MOST_RATE 2500u
#define BURST 1000u
#define CALM_RATE 2000u
#define COUNTING_US MS(200)
#define STACKS_IN_WINDOW 20u
#define SHORTEST_WINDOW_US 100u
#define MEAN_GAP_US MS(40)
/* A gap is at least this many times as long as it takes to open a window. */
#define GAP_FOR_COST 100u

static void measure_rate(struct storm *storm, uint64_t now_us)
{
	storm->rate = (uint32_t)(SECONDS(storm->switches) / (now_us - storm->counted_since_us + 1));
	storm->switches = 0;
	storm->counted_since_us = now_us;
}

static void close_window(struct storm *storm, uint64_t now_us)
{
	const uint64_t least_us = GAP_FOR_COST * storm->change_cost_us;
	const uint64_t mean_us = least_us > MEAN_GAP_US ? least_us : MEAN_GAP_US;

	storm->is_between_windows = true;
	storm->next_change_us =
		now_us + mean_us / 4 + jitter_below(&storm->random, 3 * mean_us) / 2;
}

static void open_window(struct storm *storm, uint64_t now_us)
{
	storm->is_between_windows = false;
	storm->next_change_us = now_us + storm->change_cost_us + SHORTEST_WINDOW_US +
				SECONDS(STACKS_IN_WINDOW) / storm->rate;
}

static void watch_calm(struct storm *storm, uint32_t switches, uint64_t now_us)
{
	if (storm->paid_until_us < now_us)
		storm->paid_until_us = now_us;
	storm->paid_until_us += switches * (SECONDS(1) / MOST_RATE);
	if (storm->paid_until_us <= now_us + BURST * (SECONDS(1) / MOST_RATE))
		return;
	measure_rate(storm, now_us);
	storm->rate = storm->rate > MOST_RATE ? storm->rate : MOST_RATE;
	storm->is_raging = true;
	storm->random += (uint32_t)now_us;
	close_window(storm, now_us);
}

void storm_update(struct storm *storm, uint32_t switches, uint64_t now_us)
{
	storm->switches += switches;
	if (now_us - storm->counted_since_us >= COUNTING_US) {
		measure_rate(storm, now_us);
		if (storm->is_raging && storm->rate < CALM_RATE) {
			storm->is_raging = storm->is_between_windows = false;
			storm->paid_until_us = now_us + BURST / 2 * (SECONDS(1) / MOST_RATE);
			return;
		}
	}
	if (!storm->is_raging)
		watch_calm(storm, switches, now_us);
	else if (now_us >= storm->next_change_us)
		(storm->is_between_windows ? open_window : close_window)(storm, now_us);
}
