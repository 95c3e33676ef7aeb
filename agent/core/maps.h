/* Reads /proc/self/maps. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct maps_entry {
	uintptr_t start, end, offset;
	uintptr_t inode; /* 0 if no file backs it. */
	/* Where the file's first page is mapped. 0 if that is not just below. */
	uintptr_t header;
	/* The nearest first page of any file below it that is mapped privately, or 0. */
	uintptr_t header_below;
	bool readable, writable, executable, shared;
	const char *path; /* Lasts until the visit ends. */
};

/* Returns whether to go on. */
typedef bool maps_visitor(const struct maps_entry *mapping, void *arg);

/* The last two are the indices of `w` and `x` in "rwx". MAPS_WRITABLE sets no `header`. */
enum maps_kind {
	MAPS_ALL,
	MAPS_WRITABLE,
	MAPS_CODE,
};

/* Visits the mappings of one kind, in rising order. A line too long for `buffer` loses the end of
 * its path. Returns 0 or a negative errno. */
long maps_visit(char *buffer, size_t size, enum maps_kind kind, maps_visitor *visit, void *arg);

/* Whether it is known to be memory or an ordinary file. Anything else may be a device, which can
 * act when it is read. */
bool maps_is_memory(const struct maps_entry *mapping);
