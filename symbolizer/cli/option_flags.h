/* The tables of crossprof's own flags, with their lines of --help. options.h reads their values. */
#pragma once

#include "cli/flags.h"

/* A flag's `id`. From FLAG_SWITCH on, its `detail` is the offset of a member of struct options. */
enum {
	FLAG_FORMAT,
	FLAG_GRANULARITY,
	FLAG_VALUE,
	FLAG_FOREIGN,
	FLAG_SWITCH,
	FLAG_TEXT,
	FLAG_LIST,
	FLAG_COUNT,
	FLAG_FRACTION,
	FLAG_PERCENT,
};

/* Adds every flag that crossprof knows. */
void options_know(struct command_line *line);

void options_print_help(FILE *out);

/* Whether the flag acts while profiles are read, so that the prompt cannot change it. */
bool options_is_fixed(const struct flag *flag);
