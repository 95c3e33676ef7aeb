/* The journal's record of a heap dump, written and read in one place. Freestanding. */
#pragma once

#include "shared/records.h"

#define HEAP_RECORD_MAX (7 * WIRE_MAX_VARINT)

struct heap_record {
	uint64_t number, time_us, peak_bytes, sample_interval;
	uint64_t dropped_objects, dropped_bytes;
	uint64_t is_leak_check;
};

uint8_t *heap_record_put(uint8_t *out, const struct heap_record *record);
bool heap_record_get(struct wire_in *in, struct heap_record *record);
