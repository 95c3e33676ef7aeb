/* The file that a profile goes to, and buffered writing. For the service thread. */
#pragma once

#include "core/sys.h"

#define OUTPUT_NAME_MAX 256

/* A file's directory and name. The directory is kept open, so it survives chdir and chroot. */
struct output_location {
	int directory;
	/*
	 * It is a device, a pipe, or a file that others write to through a descriptor, as with
	 * /dev/stdout. It can be appended to, but not truncated, replaced or rotated.
	 */
	bool is_stream;
	char name[OUTPUT_NAME_MAX];
};

/* Follows symbolic links, so that replacing the file later keeps them. 0 or a negative errno. */
long output_location_open(struct output_location *location, const char *path);
void output_location_close(struct output_location *location);

bool output_is_stream(const char *path);

/* After the first failure, which `error` keeps, nothing more is written. */
struct output {
	int fd;
	long error;
	uint64_t size; /* It includes what is still buffered. */
	size_t held;
	uint8_t buffer[8192];
};

void output_init(struct output *output, int fd, uint64_t size);
void output_write(struct output *output, const void *data, size_t size);
void output_flush(struct output *output);

/* output_write, as a journal_sink. */
void output_sink(void *output, const void *data, size_t size);

/* A temporary file is renamed once it is complete. Each thread has its own name for one. */
#define OUTPUT_TEMPORARY_MAX 32
void output_name_temporary(char name[OUTPUT_TEMPORARY_MAX]);

/* Stores its name. Returns a descriptor or a negative errno. */
int output_create_temporary(int directory, char name[OUTPUT_TEMPORARY_MAX]);
