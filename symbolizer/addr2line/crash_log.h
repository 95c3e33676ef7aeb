/* Turns lines of input into queries. A line may depend on others: on its backtrace's other frames,
 * and on what the log says about the process. A zeroed struct is ready. */
#pragma once

#include "addr2line/files.h"
#include "addr2line/log_facts.h"

#define MAX_LOG_FRAMES 1024 /* A longer backtrace is placed in parts. */

struct crash_log {
	struct log_facts facts;
	/* The run-time frames of the backtrace that is being read. */
	VECTOR(struct address_query) frames;
	uint64_t last_number;
	size_t lines_since_frame;
	bool follows_signal;
};

/* Fills in a query for each line. Later calls go on with the same log. */
void crash_log_read(struct crash_log *log, struct files *files, string_list lines,
		    struct address_query *queries);

void crash_log_deinit(struct crash_log *log);
