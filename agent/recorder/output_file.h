/* The file that the journal goes to, with buffered writing and rotation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After the first failure, which `error` keeps as a negative errno, nothing more is written. */
struct output_file {
	const char *path;
	int fd;
	bool is_stream; /* It can only be appended to, like a pipe or /dev/stdout. */
	long error;
	size_t held;
	uint8_t buffer[16384];
};

/* Whether the path stands for a descriptor, as /dev/stdout does. */
bool output_file_is_descriptor(const char *path);

/* Truncates the file, unless another profiler is writing it. The path must outlive the file. */
void output_file_open(struct output_file *file, const char *path);

/* A journal_sink. */
void output_file_write(void *file, const void *data, size_t size);
void output_file_flush(struct output_file *file);
void output_file_sync(struct output_file *file);

/* Renames NAME to NAME.1, NAME.1 to NAME.2 and so on, and starts a new NAME, so that there are at
 * most `files`. */
void output_file_rotate(struct output_file *file, uint32_t files);

void output_file_close(struct output_file *file, bool keep);
