/* A file that appears whole or not at all. */
#pragma once

#include "base/error.h"

struct output {
	FILE *file;
	/* The rest is private. */
	const char *path;
	char *target, *temporary;
	bool is_unnamed;
};

/* A null `path` or "-" means standard output. A device or a pipe is written to directly. */
bool output_open(struct output *output, const char *path, struct error *err);

/* With `keep`, gives the file its final name, and otherwise discards it. A pipe that its reader has
 * closed does not count as a failure. */
bool output_close(struct output *output, bool keep, struct error *err);
