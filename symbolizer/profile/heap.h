/* Reads the heap dumps of gperftools and jemalloc, and the journal that ours carry. */
#pragma once

#include "profile/heap_text.h"
#include "profile/read.h"

/* `contents` may hold several dumps, one after the other. */
bool heap_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err);
