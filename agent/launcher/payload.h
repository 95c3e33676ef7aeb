/* The preload libraries that crossprof-agent carries inside it. */
#pragma once

#include <stdbool.h>

enum profiler {
	PROFILER_CPU,
	PROFILER_HEAP,
	PROFILERS,
};

struct payload {
	char path[4200]; /* For LD_PRELOAD. It holds while this process lives. */
	bool on_disk;
};

/* Puts the library where the loader can map it. False, with errno set, if nowhere will do. */
bool payload_open(struct payload *payload, enum profiler profiler);
void payload_close(const struct payload *payload);
