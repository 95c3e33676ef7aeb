/* The preload libraries that crossprof-agent carries inside it. */
#pragma once

enum profiler {
	PROFILER_CPU,
	PROFILER_HEAP,
	PROFILERS,
};

struct payload {
	enum profiler profiler;
	int fd;          /* An unnamed file, or -1 if the library is a named file on disk. */
	char path[4200]; /* For LD_PRELOAD. For an unnamed file, payload_hand_over sets it. */
};

/* Puts the library where the loader can map it. Returns 0 or a negative errno. */
long payload_open(struct payload *payload, enum profiler profiler);

/* Closes our descriptor, and sets `path` to the keeper's copy of it in /proc. */
void payload_hand_over(struct payload *payload, int keeper);

/* Removes the file, if it has a name. Call it only before payload_hand_over, or in the keeper. */
void payload_remove(const struct payload *payload);
