/* Whole files. */
#pragma once

#include "base/error.h"

#define FILE_READ_LIMIT ((size_t)1 << 30)

/* Reads `path`, which may be a pipe, or "-" for standard input. The caller frees `contents`. */
bool file_read(const char *path, byte_buffer *contents, struct error *err);

/* A regular file is mapped, and anything else is read as by file_read(). */
struct file_contents {
	struct bytes bytes;
	bool is_mapped;
};

bool file_load(const char *path, struct file_contents *contents, struct error *err);

/* The same, but a long stream whose start `is_large` accepts goes to a temporary file, which is
 * mapped. It then has no limit, and takes little memory. */
bool file_load_spooling(const char *path, bool (*is_large)(struct bytes start),
			struct file_contents *contents, struct error *err);

void file_unload(struct file_contents *contents);

/* Releases the memory behind a part that has been read, if that part is in a mapped file. It can
 * still be read again. `contents` may be null. */
void file_forget(const struct file_contents *contents, const uint8_t *from, const uint8_t *to);

#define FILE_RELEASE_STEP ((uintptr_t)1 << 20)

/* For a reader to call as it moves from `from` to `to`. It releases what lies behind, in steps. */
static inline void file_pass(const struct file_contents *contents, const uint8_t *from,
			     const uint8_t *to)
{
	if (contents && ((uintptr_t)from ^ (uintptr_t)to) >= FILE_RELEASE_STEP)
		file_forget(contents,
			    from - MIN((uintptr_t)from % FILE_RELEASE_STEP,
				       (uintptr_t)from - (uintptr_t)contents->bytes.data),
			    to - (uintptr_t)to % FILE_RELEASE_STEP);
}

/* Opens `path` for reading only if it is a regular file, since opening a FIFO or a device can block
 * or have side effects. Returns the descriptor, or -1 with errno set. Other kinds of file give
 * EISDIR or ENODEV. */
int file_open_regular(const char *path);

/* An unnamed file that holds `contents`. Returns its descriptor, or -1 with errno set. */
int file_open_temporary(struct bytes contents);

bool file_write_all(int fd, struct bytes contents);

bool is_directory(const char *path);
