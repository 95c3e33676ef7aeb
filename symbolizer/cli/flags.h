/*
 * Parses command lines as pprof does. Flags may stand anywhere, with one dash or two, with `-` or
 * `_` inside their names, and with a value after `=` or as the next word. A flag with no value is
 * turned off by --noNAME, --NAME=false or --NAME=no.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

#define EXIT_USAGE 2

struct flag {
	const char *name;
	const char *value; /* What to call its value in the help. Null if it takes none. */
	const char *help;
	/* For the caller's use. */
	int id, detail;
};

struct given_flag {
	const struct flag *flag;
	const char *value;
};

struct command_line {
	VECTOR(struct flag) known; /* The caller fills this first. */
	VECTOR(struct given_flag) flags;
	string_list operands;
};

void flags_know(struct command_line *line, const struct flag *flags, size_t count);

/* `name` has no dashes before it, and may have `=` after it. Null if there is no such flag. */
const struct flag *flags_find(const struct command_line *line, const char *name, struct error *err);

bool flags_parse(struct command_line *line, int argc, char **argv, struct error *err);
void flags_print_help(FILE *out, const struct flag *flags, size_t count);
void command_line_deinit(struct command_line *line);

/* Flushes standard output. Returns `status`, or failure with a message if the write failed. */
int flags_finish_output(const char *program, int status);
