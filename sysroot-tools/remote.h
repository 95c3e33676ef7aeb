/* Reads files from the board, one after the other, in one session of the user's own ssh. */
#pragma once

#include "base/pool.h"
#include "base/subprocess.h"

struct remote {
	struct subprocess ssh;
	int requests;
	bool has_failed; /* The connection has ended early. */
};

/* `command` is split at spaces. Returns false, with errno set, if it cannot be run. */
bool remote_open(struct remote *remote, const char *command, const char *board, struct pool *pool);
void remote_close(struct remote *remote);

/*
 * False if the board has no such readable file, or once the connection has failed. The path must
 * have no line feed. /proc/PID/map_files/START- stands for the mapping there, whatever its end.
 */
bool remote_read(struct remote *remote, const char *path, byte_buffer *contents);
