/* What a heap dump's file name says. Other tools' dumps do not record which run they are from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct heap_name {
	size_t run_length; /* So much of the path is the same for all the dumps of a run. */
	uint64_t number;   /* Rises from dump to dump. */
	uint64_t pid;      /* 0 if the name has none. */
};

/* Knows PREFIX.0001.heap, and jemalloc's PREFIX.PID.NUMBER.i0.heap. Any other path is a run of its
 * own. */
struct heap_name heap_name_parse(const char *path);

/* Whether it is named as the result of a leak check is, by our agent and by gperftools. */
bool heap_name_is_leak_check(const char *path);
