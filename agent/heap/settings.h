/* The heap profiler's variables. docs/heap.md describes them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct settings {
	uint64_t allocation_interval, deallocation_interval, inuse_interval; /* 0 is never. */
	uint64_t time_interval;
	uint32_t sample_interval; /* 0 records every allocation. */
	size_t max_memory;
	uint32_t stack_words;
	int signal;
	bool cleanup, check_leaks;
	bool counts_blocks, counts_mappings; /* What a profile holds. */
};

/* They are read once, at load time. */
extern struct settings settings __attribute__((visibility("hidden")));

void settings_read(void);

/* Hides the variables from the other libraries' constructors, or shows them again. */
void settings_hide(bool hide);
