/*
 * One session of the user's own ssh, with a shell at its far end that has the functions of
 * board.sh. All steps share it, so a password is asked for once, whichever client that is.
 */
#pragma once

#include "base/error.h"
#include "console.h"
#include "replies.h"

/* The answer to a request once the link is down. */
#define NO_ANSWER (-1)

/* The caller sets the members up to `patience` before link_open(). */
struct link {
	struct console *console;
	const char *ssh, *board; /* `ssh` is split into words as a shell would. */
	double patience; /* The seconds of silence after which each side gives the other up. */
	unsigned tolerated_interrupts; /* With more than these, the link counts as down. */
	bool beats;                    /* The board expects signs of life. */
	struct replies replies;
	struct pool pool;
	bool has_closed; /* ssh has ended. */
	/* The rest is private. */
	pid_t pid;
	int input, output, errors;
	byte_buffer unsent;
	size_t sent;
	bool is_connected;
	double silence, next_beat;
};

/* The caller calls link_close() also on failure. */
bool link_open(struct link *link, struct error *err);
void link_close(struct link *link);

bool link_is_up(const struct link *link);

/* Says why the link is down, and returns false. */
bool link_fail(const struct link *link, struct error *err);

/* Moves data both ways, and waits for a moment at most. Returns whether `other`, a descriptor or
 * -1, can be read. */
bool link_step(struct link *link, int other);

/* Queues a command of one line, which prints nothing. */
void link_send(struct link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Runs a command of one line, and returns its status. Its output goes to `sink`, if any. */
int link_ask(struct link *link, FILE *sink, const char *command);

/* The same, with the output in the link's pool. A NUL follows it. */
int link_ask_for(struct link *link, struct bytes *output, const char *command);
