/* The journal's record of a heap dump, written and read in one place. Freestanding. */
#pragma once

#include "shared/records.h"

#define HEAP_RECORD_MAX (13 * WIRE_MAX_VARINT)

enum heap_flag {
	HEAP_HAS_PEAK_ROWS =
		1,            /* Rows have two more values: their objects and bytes at the peak. */
	HEAP_COUNTS_MMAP = 2, /* The program's own anonymous mappings have rows too. */
};

struct heap_record {
	uint64_t number, time_us, peak_bytes, sample_interval;
	uint64_t dropped_objects, dropped_bytes;
	uint64_t is_leak_check;
	/* Version 1 ends here. Any of the rest is 0 if it is not known. */
	uint64_t flags; /* enum heap_flag */
	uint64_t peak_time_us;
	/* In bytes: the process's resident size, the part that no file backs, and its highest. */
	uint64_t resident, anonymous, highest_resident;
	uint64_t own_resident; /* The part of `anonymous` that is the agent's. */
};

uint8_t *heap_record_put(uint8_t *out, const struct heap_record *record);
bool heap_record_get(struct wire_in *in, struct heap_record *record);
