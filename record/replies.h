/*
 * Reads what the board sends. That is the output of the present request, with events anywhere in
 * it. An event is a random mark, a space, a name, perhaps a number, and a line feed.
 */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

/* All that the events, and the agent's messages, have told. */
struct news {
	bool has_answer; /* The request has ended, with the status `answer`. */
	int answer;
	bool has_started, has_ended; /* Of the agent, which may have become the program. */
	int pid, status;
	bool is_drained;   /* No process can write more output. */
	bool wants_input;  /* The program's standard input has taken all that it was sent. */
	bool is_abandoned; /* The board has not heard from us, and has stopped the recording. */
	bool has_clean_check,
		has_failed_check; /* A leak check has found nothing, or could not run. */
};

/* The caller sets `mark`, and `sink` where it wants the output. An answer resets `sink`. */
struct replies {
	const char *mark;
	FILE *sink;
	struct news news;
	byte_buffer held;                     /* What may be the start of an event. */
	size_t clean_matched, failed_matched; /* How much of each verdict has just been seen. */
};

void replies_take(struct replies *replies, struct bytes bytes);

/* Looks through the program's output for verdicts, since a clean leak check writes no file. */
void replies_take_output(struct replies *replies, struct bytes bytes);

void replies_deinit(struct replies *replies);

struct board_file {
	const char *name; /* It has no slash. */
	uint64_t size;
};

typedef VECTOR(struct board_file) board_files;

/* Reads the output of list_files, up to any damage. The names are interned in `pool`. */
void replies_read_files(struct bytes listing, struct pool *pool, board_files *files);
