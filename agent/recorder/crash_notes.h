/* Reads the notes at the start of a core, from a pipe, and leaves the rest of it unread. */
#pragma once

#include "shared/core_notes.h"

struct crash_notes {
	unsigned machine;
	/* Its ids, and those of the threads, are as seen in the process's own pid namespace. */
	struct core_process process;
	struct stop_record stop;  /* With the signal and its details. */
	struct snapshot *threads; /* The first one has crashed. */
	size_t thread_count;
};

/* Returns null, or else why there is not even one thread. */
const char *crash_notes_read(int fd, struct crash_notes *notes);
