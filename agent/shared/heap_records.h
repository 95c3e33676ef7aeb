/* The journal's records of a heap dump, written and read in one place. Freestanding. */
#pragma once

#include "shared/records.h"

/* What a heap dump says of itself. */
struct heap_record {
	uint64_t number, time_us, peak_bytes, sample_interval;
	uint64_t dropped_objects, dropped_bytes;
	uint64_t is_leak_check;
};

/* A row's figures, before sampling is undone. Its snapshot follows them. */
struct row_record {
	uint64_t kind; /* enum row_kind */
	uint64_t live_objects, live_bytes, objects, bytes;
};

#define ROW_RECORD_MAX (5 * WIRE_MAX_VARINT)

uint8_t *heap_record_put(uint8_t *out, const struct heap_record *record);
bool heap_record_get(struct wire_in *in, struct heap_record *record);

uint8_t *row_record_put(uint8_t *out, const struct row_record *record);
bool row_record_get(struct wire_in *in, struct row_record *record);
