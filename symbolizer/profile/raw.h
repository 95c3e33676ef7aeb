/* Reads what --raw writes, ours and Perl pprof's: names by address, and then a profile.
 * docs/file-format.md describes it. */
#pragma once

#include "profile/read.h"

#define RAW_MAGIC "--- symbol"
/* Starts a line of our own, with details that pprof's lines cannot hold. pprof skips it. */
#define RAW_TAG "#[crossprof] "

bool raw_has_magic(struct bytes contents);
bool raw_read(const struct reading *reading, const char *path, struct bytes contents,
	      struct error *err);
