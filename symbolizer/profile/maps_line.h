/* One line of a list of libraries, in any of the forms that either pprof reads. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

struct maps_line {
	uint64_t start, end, offset, inode;
	const char *path; /* Empty for anonymous memory. */
	struct bytes build_id;
	bool is_executable;
	bool is_brief;   /* It is not in the form of /proc/PID/maps. */
	bool has_offset; /* If not, `offset` is 0. */
};

/*
 * Parses these forms, after any prefix from a log. The numbers may start with 0x.
 *
 *   START-END PERMISSIONS OFFSET DEVICE INODE [PATH]
 *   START-END[:] [PERMISSIONS] PATH [(@OFFSET)] [BUILD-ID]
 *
 * `line` has no blanks at its end. The path and the build id live in `pool`.
 */
bool maps_line_parse(const char *line, struct pool *pool, struct maps_line *parsed);
