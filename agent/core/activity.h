/* How much the program runs, by the process's CPU clock less the service thread's own. For that
 * thread. */
#pragma once

#include "core/sys.h"

/* While the program is idle, a service thread takes a step this often. */
#define ACTIVITY_IDLE_PAUSE MS(1250)

/* Times are in microseconds. */
struct activity {
	uint32_t used, cost; /* By the program and by the service thread, since the last step. */
	bool is_idle;        /* For a while now, it has used under about 2% of a core. */
	bool is_still;       /* It is idle, and has not run at all since the last step. */
};

/* As of this step's call of activity_measure. */
const struct activity *activity_last(void);

/* Once in each step. */
void activity_measure(uint64_t now);

/* `pause`, or ACTIVITY_IDLE_PAUSE if the program is idle. */
uint32_t activity_pause(uint32_t pause);
