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
	bool writable;
	const char *path; /* Lasts until the visit ends. */
};

/* Visits the executable mappings, in rising order. A line too long for `buffer` loses the end of
 * its path. False if the list could not be read. */
bool maps_visit_code(char *buffer, size_t size, void (*visit)(const struct maps_entry *, void *),
		     void *arg);

/* The same for every mapping, as text. */
bool maps_visit_lines(char *buffer, size_t size, void (*take)(const char *line, void *), void *arg);

/* The next field of such a line, or its end. */
const char *maps_after_field(const char *at);
