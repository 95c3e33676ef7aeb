/* The crash files in a directory. No other file there is counted, replaced or removed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "recorder/proc.h"

#define CRASH_NAME_SIZE 48

struct crash_file {
	char name[CRASH_NAME_SIZE];
	char program[TASK_NAME_SIZE]; /* The first part of the name. */
	uint64_t size, unix_time_us, skipped;
	bool is_doomed; /* crash_folder_add is to remove it. */
};

struct crash_folder {
	int fd;
	struct crash_file *files;
	size_t count;
};

/* Makes the directory if it is missing. These return 0 or a negative errno. */
long crash_folder_open(struct crash_folder *folder, const char *path);

/* Whether a file can be made there. It leaves none. */
long crash_folder_try(const struct crash_folder *folder);

/*
 * Adds a file, and sets its name. Only one process at a time may do so. Even after a power cut, the
 * file is whole or absent. The doomed files go only if it could be written.
 */
long crash_folder_add(const struct crash_folder *folder, struct crash_file *file, uint32_t pid,
		      const void *data);
