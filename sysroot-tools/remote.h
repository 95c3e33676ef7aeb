/* Reads a list of files from the board, in one session of the user's own ssh. */
#pragma once

#include "base/pool.h"
#include "base/subprocess.h"

/* What runs on the board. It reads paths from its standard input, one on each line. */
extern const char remote_command[];

/* A caller that has run that command itself sets only `answers`, and closes it. */
struct remote {
	struct subprocess ssh;
	FILE *answers;         /* The command's output. */
	byte_buffer recent[2]; /* The last two files that were sent, the latest first. */
	bool has_failed;       /* The connection has ended early. */
};

/*
 * `command` is split as a shell would if it has quotes, and otherwise at spaces. No path may have a
 * line feed. /proc/PID/map_files/START- stands for the mapping there, whatever its end. Returns
 * false, with errno set, if ssh cannot be run.
 */
bool remote_open(struct remote *remote, const char *command, const char *board, string_list paths,
		 struct pool *pool);
void remote_close(struct remote *remote);

/* Gives the next path's file, which lasts until the next call. False if the board has no such
 * readable file, or once the connection has failed. */
bool remote_next(struct remote *remote, struct bytes *contents);
