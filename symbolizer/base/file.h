/* Whole files. */
#pragma once

#include "base/error.h"

/* Reads `path`, which may be a pipe, or "-" for standard input. The caller frees `contents`. */
bool file_read(const char *path, byte_buffer *contents, struct error *err);

/* Opens `path` for reading only if it is a regular file, as opening a FIFO or a device can block
 * or act. Returns the descriptor, or -1 with errno set: EISDIR or ENODEV for other kinds. */
int file_open_regular(const char *path);

/* An unnamed file that holds `contents`. Returns its descriptor, or -1 with errno set. */
int file_open_temporary(struct bytes contents);

bool file_write_all(int fd, struct bytes contents);

bool is_directory(const char *path);
