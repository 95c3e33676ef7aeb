/* Reads the files that Linux's `perf record` writes. docs/perf-data.md says what becomes of them.
 */
#pragma once

#include "profile/read.h"

bool perf_has_magic(struct bytes contents);

bool perf_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err);
