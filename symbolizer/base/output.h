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

/* A null `path` or "-" is standard output. A device or a pipe is written as it is. */
bool output_open(struct output *output, const char *path, struct error *err);

/* With `keep`, puts the file in place. A reader that has closed its pipe is no failure. */
bool output_close(struct output *output, bool keep, struct error *err);
