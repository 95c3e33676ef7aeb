/* What a recording from outside is asked to do. The launcher includes this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct recorder_settings {
	const char *output;
	const char *event; /* One of counters.h, such as cpu-clock. */
	bool user_only;    /* The user asked to leave the kernel out. */
	bool waits;        /* Time off the CPU is recorded too. */
	const uint32_t *pids;
	size_t pid_count; /* 0 for the whole board. */
	/* Our own child, or 0. It runs our code until recorder_open has returned, and has started
	 * its program before the first step. Only the launcher may reap it. */
	uint32_t child;
	uint32_t period_us; /* The time between samples. */
	uint32_t period;    /* For a counter, the events per sample. With 0, the time decides. */
	uint32_t stack_bytes, stack_words;
	uint64_t delay_us, duration_us, sync_us, max_size; /* 0 if there is none. */
	uint32_t max_files;
};
