/* What a perf.data says of itself. A file has it before and after the records. In pipe mode it
 * comes as records too. */
#pragma once

#include "perf/build_ids.h"
#include "perf/events.h"

/* It must not be moved. Its strings are from its own pool. */
struct perf_header {
	struct pool pool;
	struct perf_events events;
	struct perf_build_ids build_ids;
	struct cursor records; /* Over the file up to their end, with its offset at the first. */
	bool is_pipe;
	bool is_unfinished;   /* The recorder never came back to complete the header. */
	bool is_cut;          /* The file ends before the records do. */
	bool has_lost_parts;  /* Of the sections that follow the records. */
	const char *machine;  /* The kernel's `uname -m`, or null. */
	const char *release;  /* Its `uname -r`, or null. */
	bool is_of_directory; /* The samples are in other files. */
};

/* The message names no file. The header needs perf_header_deinit() even after a failure. */
bool perf_header_read(struct perf_header *header, struct bytes contents, struct error *err);
void perf_header_deinit(struct perf_header *header);

/* Takes a record that stands for a part of the header, and ignores any other. Returns false if it
 * is damaged. */
bool perf_header_take(struct perf_header *header, const struct perf_record *record);
