/* The first pass over a perf.data. It finds what must be known before any sample is unwound. */
#pragma once

#include "base/file.h"
#include "perf/header.h"
#include "perf/stream.h"

struct perf_survey {
	enum perf_stop stop;
	size_t stopped_at;
	uint64_t damaged_records;
	uint64_t first_time, last_time; /* Of the samples, in nanoseconds. */
	uint64_t lost;
	bool has_samples, was_throttled;
	uint16_t machine; /* Of the kernel or of some process, or 0 if nothing proves it. */
};

/* Also completes the header from the records, and counts each event's samples. `file` may be null.
 */
struct perf_survey perf_survey(struct perf_header *header, const struct file_contents *file);
