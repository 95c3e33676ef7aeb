/* Puts records in order of time. perf empties each core's buffer in turn, so they come mixed. */
#pragma once

#include <stdbool.h>

#include "perf/format.h"

/* Beyond either, the oldest are passed on without waiting for the round to end. */
#define PERF_MAX_WAITING (1 << 20)
#define PERF_MAX_WAITING_BYTES ((size_t)256 << 20)

struct waiting_record {
	uint64_t time, number;
	struct perf_record record;
	bool is_copy;
};

/* Set `take` and `arg`, and leave the rest zero. */
struct perf_order {
	void (*take)(void *arg, const struct perf_record *record);
	void *arg;
	/* The rest is private. */
	VECTOR(struct waiting_record) waiting;
	size_t copied_bytes;
	uint64_t added, latest, safe_time;
};

/* A record with the time 0 is passed on at once. Unless `must_copy`, its bytes must last. */
void perf_order_add(struct perf_order *order, const struct perf_record *record, uint64_t time,
		    bool must_copy);

/* perf has read every buffer once more, so nothing older than the last round can still come. */
void perf_order_end_round(struct perf_order *order);

/* Passes on all that is left, and frees the queue. */
void perf_order_finish(struct perf_order *order);
