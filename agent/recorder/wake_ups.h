/* Finds the kernel's tracepoint sched_waking, which tells when a thread is woken, and by whom. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wake_ups {
	uint32_t id;         /* For perf_event_open. */
	uint32_t tid_offset; /* Where its raw data has the woken thread. */
};

/* False if the kernel has no tracepoints, or we may not use them. It leaves nothing mounted. */
bool wake_ups_find(struct wake_ups *found);
