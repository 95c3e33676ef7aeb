#include "core/activity.h"

#include <time.h>

#include "core/service.h"

/* A program is busy if it uses more than one part in this many of a core. */
#define BUSY_RATIO 64
#define BUSY_LEAST 100
/* The other profiler's service thread seems part of the program. On a slow board the two would keep
 * each other awake, so each overlooks this many times its own cost, up to half of the time. */
#define OVERLOOKED_RATIO 4
#define IDLE_AFTER MS(250)
/* Each clock is rounded to a microsecond. */
#define ROUNDING 1
/* A very short run can hide between the readings of the clocks, so stillness has a limit. */
#define MOST_STILL_STEPS 7

static struct {
	struct activity last;
	uint32_t now, own_time, program_time; /* The low bits of each clock at the last step. */
	uint32_t quiet_time;
	uint32_t still_time; /* The most that program_time can have been when it last moved. */
	unsigned still_steps;
} activity;

const struct activity *activity_last(void)
{
	return &activity.last;
}

void activity_measure(uint64_t now)
{
	struct activity *last = &activity.last;
	const uint32_t own = (uint32_t)service_cpu_time();
	const uint32_t process = (uint32_t)sys_clock(CLOCK_PROCESS_CPUTIME_ID);
	const uint32_t elapsed = (uint32_t)now - activity.now;
	const int32_t used = (int32_t)(process - own - activity.program_time);

	activity.program_time = process - own;
	last->used = used > 0 ? (uint32_t)used : 0;
	last->cost = own - activity.own_time;
	activity.own_time = own;
	activity.now = (uint32_t)now;

	const uint32_t overlooked = last->cost < elapsed / 2 / OVERLOOKED_RATIO
					    ? last->cost * OVERLOOKED_RATIO
					    : elapsed / 2;

	/* The first step finds all of the clock's time elapsed. */
	if (last->used > BUSY_LEAST + elapsed / BUSY_RATIO + overlooked ||
	    elapsed > 2 * ACTIVITY_IDLE_PAUSE)
		activity.quiet_time = 0;
	else if (activity.quiet_time < IDLE_AFTER)
		activity.quiet_time += elapsed;
	last->is_idle = activity.quiet_time >= IDLE_AFTER;

	/* The thread's own clock has advanced meanwhile, so the true time lies between the two. */
	last->is_still =
		last->is_idle && activity.still_steps++ < MOST_STILL_STEPS &&
		(int32_t)(process - (uint32_t)service_cpu_time() - activity.still_time) <= ROUNDING;
	if (!last->is_still) {
		activity.still_time = activity.program_time;
		activity.still_steps = 0;
	}
}

uint32_t activity_pause(uint32_t pause)
{
	return activity.last.is_idle ? ACTIVITY_IDLE_PAUSE : pause;
}
