/* The CPUPROFILE variables. docs/agent.md describes them. */
#pragma once

#include "core/capture.h"

struct settings {
	uint32_t period; /* In microseconds, like the other times. */
	enum sampling_clock clock;
	int timer_signal;  /* 0 lets the agent choose. */
	int toggle_signal; /* 0 if there is none. */
	struct capture_limits limits;
	uint64_t delay, duration, sync_interval, exit_wait;
	uint64_t max_size;
	uint32_t max_files;
};

void settings_read(struct settings *settings);

static inline enum cpu_clock settings_cpu_clock(const struct settings *settings)
{
	return settings->clock == SAMPLING_USER ? CPU_CLOCK_USER_TICKS : CPU_CLOCK_EXACT;
}
