/* The heap profiler's variables. docs/heap.md and docs/invalid-accesses.md describe them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Which end of a guarded block lies against a guard page. */
enum guard_side {
	GUARD_END,
	GUARD_START,
	GUARD_EITHER,
};

struct settings {
	uint64_t allocation_interval, deallocation_interval, inuse_interval; /* 0 is never. */
	uint64_t time_interval;
	uint32_t sample_interval; /* 0 records every allocation. */
	size_t max_memory;
	uint32_t stack_words;
	uint32_t guard_interval, guard_slots; /* 0 is off, and the default. */
	enum guard_side guard_side;
	int signal;
	bool cleanup, check_leaks;
	bool counts_blocks, counts_mappings; /* What a profile holds. */
};

/* They are read once, at load time. */
extern struct settings settings __attribute__((visibility("hidden")));

void settings_read(void);

/* Hides the variables from the other libraries' constructors, or shows them again. */
void settings_hide(bool hide);
