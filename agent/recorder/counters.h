/* The events that perf events can sample, by their names on the command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define COUNTER_NAMES                                                                              \
	"cpu-clock, cycles, instructions, cache-misses, branch-misses, page-faults, and r with "   \
	"a counter's hexadecimal number"

struct counter {
	uint32_t type; /* As in struct perf_event_attr. */
	uint64_t config;
	bool is_clock, is_hardware;
};

/* False if there is none of that name. */
bool counter_find(const char *name, struct counter *counter);
