/* What the rows of gperftools' and jemalloc's heap dumps have in common. */
#pragma once

#include "profile/heap_sampling.h"

/* Its pointers are valid only while it is being taken. */
struct heap_row {
	int64_t values[MAX_VALUES]; /* With the sampling undone. */
	address_list pcs;
	uint64_t thread;         /* The dump's own number for it. */
	const char *thread_name; /* Empty if the dump has no threads. */
};

/* Takes the rows of one dump, and counts what was wrong with them. */
struct heap_sink {
	void (*take)(void *arg, const struct heap_row *row);
	void *arg;
	size_t damaged, first_damaged; /* The second is a line number, from the first row. */
	size_t wrapped;
};

static inline void heap_sink_skip(struct heap_sink *sink, size_t line)
{
	sink->first_damaged = sink->damaged++ ? sink->first_damaged : line;
}

/* Parses `LIVE: BYTES [ALL: BYTES]`. Returns what follows it, or null. */
const char *heap_parse_values(const char *at, int64_t values[MAX_VALUES]);

/* Parses `@ ADDRESS...`, which must end the line. */
bool heap_parse_stack(const char *at, address_list *pcs);
