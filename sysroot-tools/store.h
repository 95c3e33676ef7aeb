/* A store: a directory in which binaries and debug files are found by their build ids. */
#pragma once

#include "base/pool.h"
#include "elf/file.h"

struct stored {
	const char *path; /* In the pool. */
	bool is_new;      /* The store had no copy, or only one that is more stripped. */
};

/* A file with no build id is kept by its checksum. Fills `stored` also on failure. */
bool store_add(const char *top, const struct elf_file *file, struct stored *stored,
	       struct pool *pool, struct error *err);
