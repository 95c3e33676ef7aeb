/* The CPUPROFILE variables. docs/agent.md describes them. */
#pragma once

#include "core/capture.h"

struct settings {
	uint32_t period; /* In microseconds, like the other times. */
	bool wall_clock;
	int timer_signal;  /* 0 lets the agent choose. */
	int toggle_signal; /* 0 if there is none. */
	struct capture_limits limits;
	uint64_t delay, duration, sync_interval;
	uint32_t max_size, max_files;
};

void settings_read(struct settings *settings);
