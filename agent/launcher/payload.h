/* The preload libraries that crossprof-agent carries inside it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum profiler {
	PROFILER_CPU,
	PROFILER_HEAP,
	PROFILERS,
};

struct payload {
	enum profiler profiler;
	int fd;          /* A file with no name, or -1 if it is a named file on disk. */
	char path[4200]; /* For LD_PRELOAD. A file with no name gets it from payload_hand_over. */
};

/* Puts the library where the loader can map it. False, with errno set, if nowhere will do. */
bool payload_open(struct payload *payload, enum profiler profiler);

/* Closes our descriptor, and makes the path lead to the copy of it that `keeper` holds. */
void payload_hand_over(struct payload *payload, pid_t keeper);

/* Removes a named file. It is for a payload that this process has not handed over. */
void payload_remove(const struct payload *payload);
