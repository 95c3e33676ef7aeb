/* What a file that was recorded from outside says of itself, beyond its processes' samples. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A weight is in the unit of a sample: periods of a clock, or events of a counter. Any figure is 0
 * if the file does not give it. The strings are from the profile's pool. */
struct capture {
	const char *path;
	const char *release; /* The kernel's, or null. */
	bool is_base;
	bool is_perf_data; /* Linux perf wrote it, so advice names perf's options. */
	bool is_whole_board;
	bool has_waits;
	bool is_user_time; /* Its clock leaves the kernel out. */
	uint64_t method;   /* enum outside_method */
	uint64_t cores;
	uint64_t period_us;      /* For a clock. */
	uint64_t from_us, to_us; /* The times between which it was recorded. */
	uint64_t idle, own;      /* The weights of idle processors, and of the recorder. */
	uint64_t lost;           /* A number of samples. */
	uint64_t unsampled;      /* A weight. */
	uint64_t notes;          /* enum outside_note */
};
